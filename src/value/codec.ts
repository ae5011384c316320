// CBOR, in two flavours: plain objects for messages and records, and the value model for what users send and get. A
// general library's tokenizer cost a fifth of a job's time. The tests check that the bytes match that library's.
import { MessageReader, ValueReader } from './cbor-reader.ts'
import { MessageWriter, ValueWriter } from './cbor-writer.ts'
import type { Value } from './value.ts'

export function encode(message: unknown): Uint8Array {
  return new MessageWriter().whole(message)
}

export function decode(bytes: Uint8Array): unknown {
  return new MessageReader(bytes).whole()
}

export function encodeValue(value: Value): Uint8Array {
  return new ValueWriter().whole(value)
}

/** Throws on bytes that are no value, or one nested so deeply that code which walks it would overflow the stack. */
export function decodeValue(bytes: Uint8Array): Value {
  return new ValueReader(bytes).whole()
}
