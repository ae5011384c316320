// Where the log goes, under Salt's keys.
import type { LogFileSettings, LogFormat, LogLevel, LogstashSettings } from '../base/log.ts'
import type { Config } from './config.ts'
import type { Entry } from './entry.ts'
import { combined, key, option, section } from './option.ts'
import { oneOf } from './schemas.ts'

const LEVELS = new Map<string, LogLevel>([
  ['quiet', 'silent'],
  ['silent', 'silent'],
  ['critical', 'error'],
  ['error', 'error'],
  ['warning', 'warn'],
  ['warn', 'warn'],
  ['info', 'info'],
  ['profile', 'info'],
  ['debug', 'debug'],
  ['trace', 'trace'],
  ['garbage', 'trace'],
  ['all', 'trace'],
])

const FORMATS = new Map<string, LogFormat>([
  ['json', 'json'],
  ['text', 'text'],
])

const VERSIONS = new Map<string, 0 | 1>([
  ['0', 0],
  ['1', 1],
])

const DEFAULT_BACKUPS = 5

const logLevel = option('log_level', oneOf(LEVELS), 'info', {
  help: 'For stderr: `quiet`, `error`, `warning`, `info`, `debug` or `trace`',
  cost: 'The last two cost time and disk on a busy master',
})
const format = option('log_format', oneOf(FORMATS), 'json', '`json` or `text`, one line an entry')

const file = combined('log_file', readFile, null, {
  help: 'A file to [log to](integrations.md#logs) as well. Syslog addresses are not supported',
  saltUnneeded: "that is Salt's own log; muster logs to stderr until it is given a log_file",
  with: [
    key('log_level_logfile log_format_logfile', "The file's own level and format", { shown: 'those of stderr' }),
    key('log_rotate_max_bytes', 'At this size the file becomes `FILE.1`, that one `FILE.2`, and so on'),
    key('log_rotate_backup_count', 'How many of those are kept', { shown: `${DEFAULT_BACKUPS}` }),
  ],
})

const logstash = combined('logstash_udp_handler logstash_tcp_handler', readHandlers, [], {
  help: 'The `host` and `port` of a Logstash, and optionally a `log_level`, `version` and `msg_type`',
  until: 'restart',
  label: 'the Logstash handlers',
  with: [key('logstash_zmq_handler', 'Not supported, and draws a warning')],
})

export const logOptions = section('Logs', { logLevel, logs: { format, logstash, file } })

function readHandlers(config: Config): LogstashSettings[] {
  config.get('logstash_zmq_handler')?.warn('ZeroMQ is not supported. Use logstash_udp_handler or logstash_tcp_handler.')
  return (['udp', 'tcp'] as const).flatMap((protocol) => {
    const handler = config.get(`logstash_${protocol}_handler`)
    return handler ? [readHandler(handler, protocol, logLevel.read(config))] : []
  })
}

function readFile(config: Config): LogFileSettings | null {
  const file = config.get('log_file')
  const settings = {
    level: config.get('log_level_logfile')?.choice(LEVELS) ?? logLevel.read(config),
    format: config.get('log_format_logfile')?.choice(FORMATS) ?? format.read(config),
    rotateBytes: config.get('log_rotate_max_bytes')?.count() ?? 0,
    backups: config.get('log_rotate_backup_count')?.count() ?? DEFAULT_BACKUPS,
  }
  if (!file) return null
  if (!/^(file|udp|tcp):\/\//.test(file.text())) return { ...settings, path: file.path() }
  file.warn("syslog is not supported. Give a file's path, or let the service manager pass stderr on.")
  return null
}

function readHandler(handler: Entry, protocol: LogstashSettings['protocol'], level: LogLevel): LogstashSettings {
  const keys = new Map(handler.entries().filter(([, entry]) => entry.value !== null))
  const host = keys.get('host')?.text()
  const port = keys.get('port')?.port()
  if (!host || !port) throw handler.wrong('give it a host and a port.')
  return {
    protocol,
    host,
    port,
    level: keys.get('log_level')?.choice(LEVELS) ?? level,
    version: keys.get('version')?.choice(VERSIONS) ?? 0,
    type: keys.get('msg_type')?.text() ?? 'logstash',
  }
}
