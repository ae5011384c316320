import { pino, stdTimeFunctions } from 'pino'
import type { Log } from '../core/log.ts'
import type { Settings } from '../core/settings.ts'

/** JSON lines on stderr. Writes are synchronous, so that the last lines before a crash are not lost. */
export function createLogger(level: Settings['logLevel']): Log {
  const options = {
    level,
    base: null,
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }) },
  }
  return pino(options, process.stderr)
}
