// Builds the calls that muster makes itself. Kept apart from the `Call` schema, which a client need not load.
import { encodeValue } from '../value/codec.ts'
import type { Dict, Value } from '../value/value.ts'
import type { Call } from './job.ts'

export function bareCall(fun: string): Call {
  return { fun, words: [], unparsed: [], typed: null }
}

/** A call whose arguments are values already, so that none is read as a command line's word. */
export function typedCall(fun: string, args: Value[], kwargs: Dict = new Map()): Call & { typed: Uint8Array } {
  return { ...bareCall(fun), typed: encodeValue([args, kwargs]) }
}
