import { messageOf } from '../base/errors.ts'
import { decodeValue } from '../value/codec.ts'
import { str } from '../value/python-text.ts'
import type { Plain, Value } from '../value/value.ts'
import type { JobView, TargetView } from './control/views.ts'
import { didNotReturn } from './outcome.ts'

/** Only a job that came to its own end has a return. One that was stopped has at most its output so far. */
export function hasReturned({ outcome, value }: TargetView): boolean {
  return value !== null && (outcome === 'ok' || outcome === 'failed')
}

/** Masters store a return unread, so one minion's bad bytes must not end the reading of the others. */
export function readValue(bytes: Uint8Array | null): Value {
  try {
    return bytes && decodeValue(bytes)
  } catch (error) {
    return `The return cannot be read: ${messageOf(error)}`
  }
}

/** As Python's `str()`, but bytes are read as UTF-8. */
export function textOf(value: Value): string {
  return value instanceof Uint8Array ? Buffer.from(value).toString() : str(value)
}

/** The return, or else the text that Salt's scripts look for in its place. */
export function returnOrPlaceholder(target: TargetView): Value {
  return hasReturned(target) ? readValue(target.value) : didNotReturn(target.outcome, target.reason)
}

export type JobLinks = Pick<JobView, 'jid' | 'retryOf' | 'retries'>

/** A target as a line of `--out=jsonl`, which the API and the typed client give too. */
export function outcomeLine(
  job: JobLinks,
  { id, outcome, reason, retcode, value, durationMs, via }: TargetView,
): Plain {
  const line = { jid: job.jid, id, outcome, reason, retcode, return: readValue(value), duration_ms: durationMs, via }
  return Object.assign(line, job.retryOf && { retry_of: job.retryOf }, job.retries && { retries: job.retries })
}
