import { MusterError } from '../base/errors.ts'
import type { Amount } from './job.ts'

/** Reads N or N%. `what` names the option or key for the error. Zero passes only where `least` allows it. */
export function parseAmount(text: string, what: string, least: 0 | 1 = 1): Amount {
  const [, count, percentage] = /^(?:(\d{1,15})|(\d+(?:\.\d+)?)%)$/.exec(text.trim()) ?? []
  const amount = { size: Number(count ?? percentage), percent: percentage !== undefined }
  if ((least === 0 ? amount.size >= 0 : amount.size > 0) && !(amount.percent && amount.size > 100)) return amount
  throw new MusterError(
    'usage',
    `${what}: '${text}' is not a number of targets. Give a whole number from ${least}, or a percentage such as 10%.`,
  )
}

export function formatAmount({ size, percent }: Amount): string {
  return percent ? `${size}%` : String(size)
}

/** Reads a whole number. `what` names the option or key for the error. */
export function parseCount(text: string, what: string, least = 0): number {
  if (/^-?\d{1,15}$/.test(text.trim()) && Number(text) >= least) return Number(text)
  throw new MusterError('usage', `${what}: '${text}' is not allowed. Give a whole number from ${least}.`)
}
