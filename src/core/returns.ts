// What a target gave back.
import { decodeValue } from './codec.ts'
import type { TargetView } from './control.ts'
import { messageOf } from './errors.ts'
import { str } from './python-text.ts'
import type { Value } from './value.ts'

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
