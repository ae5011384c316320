import type { Address } from './address.ts'

export type LogFields = Record<string, string | number | boolean | null | undefined>

/** Structured logging. Arguments, output, passwords and tokens never go into a field or a message. */
export type Log = Record<'debug' | 'info' | 'warn' | 'error', (fields: LogFields, message: string) => void>

export type LogLevel = 'trace' | keyof Log | 'silent'

export type LogFormat = 'json' | 'text'

export interface LogFileSettings {
  path: string
  level: LogLevel
  format: LogFormat
  /** 0 leaves rotation to another program. */
  rotateBytes: number
  backups: number
}

export interface LogstashSettings extends Address {
  protocol: 'udp' | 'tcp'
  level: LogLevel
  /** The version of Logstash's event schema. */
  version: 0 | 1
  type: string
}

/** Where an agent's log goes. It always goes to stderr, at `log_level`. */
export interface LogSettings {
  format: LogFormat
  file: LogFileSettings | null
  logstash: LogstashSettings[]
}
