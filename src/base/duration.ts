import { MusterError } from './errors.ts'

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }

/** Node's timers overflow past this, and then fire at once. */
export const TIMER_MAX_MS = 2 ** 31 - 1

/** Reads seconds, or a number with a unit. `what` names the option or key for the error. */
export function parseDurationMs(text: string, what: string): number {
  const [, amount, unit = 's'] = /^(\d+(?:\.\d+)?|\.\d+)\s*(ms|s|m|h|d)?$/.exec(text.trim()) ?? []
  const ms = Math.round(Number(amount) * (UNIT_MS[unit] ?? Number.NaN))
  if (Number.isSafeInteger(ms)) return ms
  throw new MusterError('usage', `${what}: '${text}' is not a duration. Give seconds, or 500ms, 30s, 5m, 1h or 7d.`)
}

/** As `parseDurationMs`, where zero makes no sense. */
export function parseSomeTimeMs(text: string, what: string): number {
  const ms = parseDurationMs(text, what)
  if (ms > 0) return ms
  throw new MusterError('usage', `${what}: '${text}' leaves no time. Give a longer duration.`)
}

/** Rounded for a person, in the units that `parseDurationMs` reads. */
export function formatDuration(ms: number): string {
  const size = Math.max(0, ms)
  if (size < 1000) return `${Math.round(size)}ms`
  if (size < 10_000) return `${Math.round(size / 100) / 10}s`
  if (size < 120_000) return `${Math.round(size / 1000)}s`
  if (size < 7_200_000) return `${Math.round(size / 60_000)}m`
  if (size < 172_800_000) return `${Math.round(size / 3_600_000)}h`
  return `${Math.round(size / 86_400_000)}d`
}

/** Formats a past moment for a stored reason: how long ago it was, and the time of day, which stays true. */
export function formatAgo(agoMs: number, wallNowMs: number): string {
  return `${formatDuration(agoMs)} ago (${formatTime(wallNowMs - agoMs, wallNowMs)})`
}

/** The time of day, with the date if it is long past. */
export function formatTime(wallMs: number, wallNowMs: number): string {
  const stamp = new Date(wallMs).toISOString()
  return `${wallNowMs - wallMs > 43_200_000 ? `${stamp.slice(0, 10)} ` : ''}${stamp.slice(11, 19)} UTC`
}
