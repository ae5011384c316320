import { type DestinationStream, multistream, pino, stdTimeFunctions } from 'pino'
import type { Log, LogFormat, LogLevel, LogSettings } from '../base/log.ts'
import { withoutSecrets } from '../secrets/memory.ts'
import { LogFile } from './file.ts'
import { logstashLine, readLine, textLine } from './formats.ts'
import { TcpShipper, UdpShipper } from './logstash.ts'

const LOWEST_FIRST = ['trace', 'debug', 'info', 'warn', 'error'] as const

const STDERR_ONLY: LogSettings = { format: 'json', file: null, logstash: [] }

export interface Logger extends Log {
  /** Does not change the Logstash handlers. */
  reconfigure(level: LogLevel, settings: LogSettings): void
}

interface Destination {
  level: LogLevel
  stream: DestinationStream
}

/** Writes to stderr and to a file are synchronous, so that the last lines before a crash are not lost. */
export function createLogger(firstLevel: LogLevel, firstSettings: LogSettings = STDERR_ONLY): Logger {
  // Deferred, since a destination fails while a line is being written, and the others must get that line first.
  const warn: Log['warn'] = (fields, message) => queueMicrotask(() => log.warn(fields, message))
  const shippers = firstSettings.logstash.map((handler): Destination => {
    const shipper = handler.protocol === 'udp' ? new UdpShipper(handler, warn) : new TcpShipper(handler, warn)
    return { level: handler.level, stream: { write: (line) => shipper.write(logstashLine(readLine(line), handler)) } }
  })
  const open = (level: LogLevel, { format, file }: LogSettings): Log =>
    logTo([
      { level, stream: formatted(format, process.stderr) },
      ...(file ? [{ level: file.level, stream: formatted(file.format, new LogFile(file, warn)) }] : []),
      ...shippers,
    ])
  let log = open(firstLevel, firstSettings)
  return {
    debug: (fields, message) => log.debug(fields, message),
    info: (fields, message) => log.info(fields, message),
    warn: (fields, message) => log.warn(fields, message),
    error: (fields, message) => log.error(fields, message),
    reconfigure(level, settings) {
      log = open(level, settings)
    },
  }
}

function logTo(destinations: Destination[]): Log {
  const options = {
    level: LOWEST_FIRST.find((name) => destinations.some(({ level }) => level === name)) ?? 'silent',
    base: null,
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }), log: maskFields },
    serializers: { msg: withoutSecrets },
  }
  const streams = multistream<LogLevel>([])
  for (const destination of destinations) streams.add(destination)
  return pino(options, streams)
}

function maskFields(fields: object): Record<string, unknown> {
  const entries = Object.entries(fields)
  return Object.fromEntries(
    entries.map(([key, field]) => [key, typeof field === 'string' ? withoutSecrets(field) : field]),
  )
}

function formatted(format: LogFormat, stream: DestinationStream): DestinationStream {
  return format === 'json' ? stream : { write: (line) => stream.write(textLine(readLine(line))) }
}
