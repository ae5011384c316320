// The logger's JSON lines, turned into text for a person and into Logstash's events.
import { hostname } from 'node:os'
import type { LogFields, LogstashSettings } from '../base/log.ts'

export interface LogLine {
  time: string
  /** The level's name in Salt. */
  level: string
  message: string
  fields: LogFields
}

export function readLine(line: string): LogLine {
  const { time, level, msg, ...fields } = JSON.parse(line)
  return { time, level: level === 'warn' ? 'WARNING' : level.toUpperCase(), message: msg, fields }
}

/** Control characters are escaped, so that a peer's text can neither forge a line nor drive a terminal. */
export function textLine({ time, level, message, fields }: LogLine): string {
  const pairs = Object.entries(fields).map(
    ([name, value]) => ` ${name}=${/^[\w.,:@/*+-]+$/.test(String(value)) ? value : JSON.stringify(value)}`,
  )
  const line = `${time} [${level.padEnd(8)}] ${message}${pairs.join('')}`
  return `${line.replace(/\p{Cc}/gu, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, '0')}`)}\n`
}

/** The tag stays `salt`, so that the filters which a fleet already has go on matching. */
export function logstashLine({ time, level, message, fields }: LogLine, { version, type }: LogstashSettings): string {
  const host = hostname()
  const details = { ...fields, levelname: level, logger: 'muster', process: process.pid, processName: 'muster' }
  const event =
    version === 1
      ? { ...details, '@version': 1, '@timestamp': time, host, message, tags: ['salt'], type }
      : {
          '@timestamp': time,
          '@fields': details,
          '@message': message,
          '@source': `${type}://${host}/logstash`,
          '@source_host': host,
          '@source_path': 'logstash',
          '@tags': ['salt'],
          '@type': type,
        }
  return `${JSON.stringify(event)}\n`
}
