import { parseDurationMs } from './duration.ts'
import { MusterError } from './errors.ts'

const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?))? ?(Z|[+-]\d\d:?\d\d)?$/

/** The wall time that a time, or a duration before now, stands for. A time with no zone is UTC. */
export function parseMomentMs(text: string, what: string, wallNowMs: number): number {
  const [, day, time = '00:00', zone = 'Z'] = TIME.exec(text) ?? []
  const atMs = Date.parse(`${day}T${time}${zone}`)
  // Date.parse takes 30 February for a day in March.
  const isTime = !Number.isNaN(atMs) && new Date(`${day}T00:00Z`).toISOString().startsWith(`${day}T`)
  try {
    return Math.max(0, isTime ? atMs : wallNowMs - parseDurationMs(text, what))
  } catch {
    throw new MusterError(
      'usage',
      `${what}: '${text}' is neither a duration such as 2h, nor a time such as 2026-01-15T10:20.`,
    )
  }
}

/** The date and the time to the second, in UTC, as `parseMomentMs` reads them. */
export function formatMoment(atMs: number): string {
  return new Date(atMs).toISOString().slice(0, 19).replace('T', ' ')
}
