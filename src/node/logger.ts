import { type DestinationStream, multistream, pino, stdTimeFunctions } from 'pino'
import type { Log, LogFormat, LogLevel, LogSettings } from '../core/log.ts'
import { LogFile } from './logs/file.ts'
import { logstashLine, readLine, textLine } from './logs/formats.ts'
import { TcpShipper, UdpShipper } from './logs/logstash.ts'

const LOWEST_FIRST = ['trace', 'debug', 'info', 'warn', 'error'] as const

const STDERR_ONLY: LogSettings = { format: 'json', file: null, logstash: [] }

/** Writes to stderr and to a file are synchronous, so that the last lines before a crash are not lost. */
export function createLogger(level: LogLevel, { format, file, logstash }: LogSettings = STDERR_ONLY): Log {
  const streams = multistream<LogLevel>([])
  const wanted = [level, file?.level, ...logstash.map((handler) => handler.level)]
  const options = {
    level: LOWEST_FIRST.find((name) => wanted.includes(name)) ?? 'silent',
    base: null,
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }) },
  }
  const log = pino(options, streams)
  // A destination finds its fault in the middle of a line, which the others must get first.
  const warn: Log['warn'] = (fields, message) => queueMicrotask(() => log.warn(fields, message))

  streams.add({ level, stream: formatted(format, process.stderr) })
  if (file) streams.add({ level: file.level, stream: formatted(file.format, new LogFile(file, warn)) })
  for (const handler of logstash) {
    const shipper = handler.protocol === 'udp' ? new UdpShipper(handler, warn) : new TcpShipper(handler, warn)
    const write = (line: string): void => shipper.write(logstashLine(readLine(line), handler))
    streams.add({ level: handler.level, stream: { write } })
  }
  return log
}

function formatted(format: LogFormat, stream: DestinationStream): DestinationStream {
  return format === 'json' ? stream : { write: (line) => stream.write(textLine(readLine(line))) }
}
