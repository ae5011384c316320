// Where the log goes, under Salt's keys.
import type { LogFileSettings, LogFormat, LogLevel, LogSettings, LogstashSettings } from '../base/log.ts'
import type { Config } from './config.ts'
import type { Entry } from './entry.ts'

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

export function readLogs(config: Config, warnings: string[]): { logLevel: LogLevel; logs: LogSettings } {
  const logLevel = config.get('log_level')?.choice(LEVELS) ?? 'info'
  const format = config.get('log_format')?.choice(FORMATS) ?? 'json'
  const logstash = (['udp', 'tcp'] as const).flatMap((protocol) => {
    const handler = config.get(`logstash_${protocol}_handler`)
    return handler ? [readHandler(handler, protocol, logLevel)] : []
  })
  const zmq = config.get('logstash_zmq_handler')
  if (zmq) warnings.push(`${zmq.where}: ZeroMQ is not supported. Use logstash_udp_handler or logstash_tcp_handler.`)
  return { logLevel, logs: { format, file: readFile(config, logLevel, format, warnings), logstash } }
}

function readFile(config: Config, level: LogLevel, format: LogFormat, warnings: string[]): LogFileSettings | null {
  const file = config.get('log_file')
  const settings = {
    level: config.get('log_level_logfile')?.choice(LEVELS) ?? level,
    format: config.get('log_format_logfile')?.choice(FORMATS) ?? format,
    rotateBytes: config.get('log_rotate_max_bytes')?.count() ?? 0,
    backups: config.get('log_rotate_backup_count')?.count() ?? DEFAULT_BACKUPS,
  }
  if (!file) return null
  if (!/^(file|udp|tcp):\/\//.test(file.text())) return { ...settings, path: file.path() }
  warnings.push(
    `${file.where}: syslog is not supported. Give a file's path, or let the service manager pass stderr on.`,
  )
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
