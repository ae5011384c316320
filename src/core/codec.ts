// CBOR, in two flavours: plain objects for messages and records, and the value model for what users send and get.
import { decode as decodeCbor, type EncodeOptions, encode as encodeCbor, Token, Tokenizer, Type } from 'cborg'
import { bigIntDecoder, bigIntEncoder, bigNegIntDecoder } from 'cborg/taglib'
import { limits } from './limits.ts'
import { Float, type Value } from './value.ts'

const IN_ORDER = { mapSorter: undefined } satisfies EncodeOptions
const STRICT = { allowIndefinite: false, allowUndefined: false, allowBigInt: true }

export function encode(message: unknown): Uint8Array {
  return encodeCbor(message, IN_ORDER)
}

export function decode(bytes: Uint8Array): unknown {
  return decodeCbor(bytes, STRICT)
}

const VALUE_ENCODING: EncodeOptions = {
  ...IN_ORDER,
  float64: true,
  typeEncoders: {
    bigint: bigIntEncoder,
    Object: (object) => (object instanceof Float ? new Token(Type.float, object.value) : null),
  },
}

export function encodeValue(value: Value): Uint8Array {
  return encodeCbor(value, VALUE_ENCODING)
}

/** Tells integers from floats while the encoding still does. */
class ValueTokenizer extends Tokenizer {
  override next(): Token {
    const token = super.next()
    if (token.type === Type.float) return new Token(token.type, new Float(token.value), token.encodedLength)
    if (token.type !== Type.uint && token.type !== Type.negint) return token
    return new Token(token.type, BigInt(token.value), token.encodedLength)
  }
}

/** Throws on bytes that are no value, or one nested so deeply that code which walks it would overflow the stack. */
export function decodeValue(bytes: Uint8Array): Value {
  const plain = new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length)
  const options = { ...STRICT, useMaps: true, tags: { 2: bigIntDecoder, 3: bigNegIntDecoder } }
  const value: Value = decodeCbor(plain, { ...options, tokenizer: new ValueTokenizer(plain, options) })
  checkDepth(value, limits.valueMaxDepth)
  return value
}

function checkDepth(value: Value, levels: number): void {
  if (!Array.isArray(value) && !(value instanceof Map)) return
  if (levels === 0) throw new Error(`the value is nested more than ${limits.valueMaxDepth} deep`)
  for (const item of value.values()) checkDepth(item, levels - 1)
  if (value instanceof Map) for (const key of value.keys()) checkDepth(key, levels - 1)
}
