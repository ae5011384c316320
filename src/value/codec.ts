// CBOR, in two flavours: plain objects for messages and records, and the value model for what users send and get.
import {
  type DecodeOptions,
  decode as decodeCbor,
  type EncodeOptions,
  encode as encodeCbor,
  Token,
  Tokenizer,
  Type,
} from 'cborg'
import { bigIntDecoder, bigIntEncoder, bigNegIntDecoder } from 'cborg/taglib'
import { limits } from '../base/limits.ts'
import { Float, type Value } from './value.ts'

const IN_ORDER = { mapSorter: undefined } satisfies EncodeOptions
const STRICT = { allowIndefinite: false, allowUndefined: false, allowBigInt: true }
/** An empty map takes one byte, and some two hundred once it is read. */
const BYTES_PER_OBJECT = 8

export function encode(message: unknown): Uint8Array {
  return encodeCbor(message, IN_ORDER)
}

export function decode(bytes: Uint8Array): unknown {
  return decodeCbor(bytes, { ...STRICT, tokenizer: new BoundedTokenizer(bytes, STRICT) })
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

/** Refuses, while it reads, what would cost far more time, memory or stack than its size suggests. */
class BoundedTokenizer extends Tokenizer {
  /** How many items each open list or map still lacks. */
  readonly #lacking: number[] = []
  #objectsLeft: number
  #isInteger = false

  constructor(bytes: Uint8Array, options: DecodeOptions) {
    // A Buffer's slices would be Buffers, and share its memory.
    super(new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length), options)
    this.#objectsLeft = limits.decodedObjectsMax + bytes.length / BYTES_PER_OBJECT
  }

  override next(): Token {
    const token = super.next()
    const { type, value } = token
    if (this.#isInteger && (type !== Type.bytes || value.length * 8 > limits.templateIntegerMaxBits + 8))
      throw new Error(`an integer has more than ${limits.templateIntegerMaxBits} bits, or is malformed`)
    this.#isInteger = type === Type.tag
    if (this.#isInteger) return token

    const lacking = this.#lacking
    const isCollection = type === Type.array || type === Type.map
    if ((isCollection || type === Type.bytes) && --this.#objectsLeft < 0)
      throw new Error('the value holds too many lists and dicts for its size')
    if (isCollection && lacking.length === limits.valueMaxDepth)
      throw new Error(`the value is nested more than ${limits.valueMaxDepth} deep`)
    if (isCollection && value > 0) lacking.push(type === Type.map ? 2 * value : value)
    else {
      let left = 0
      while (left === 0 && lacking.length > 0) left = (lacking.pop() ?? 1) - 1
      if (left > 0) lacking.push(left)
    }
    return token
  }
}

/** Tells integers from floats while the encoding still does. */
class ValueTokenizer extends BoundedTokenizer {
  override next(): Token {
    const token = super.next()
    if (token.type === Type.float) return new Token(token.type, new Float(token.value), token.encodedLength)
    if (token.type !== Type.uint && token.type !== Type.negint) return token
    return new Token(token.type, BigInt(token.value), token.encodedLength)
  }
}

/** Throws on bytes that are no value, or one nested so deeply that code which walks it would overflow the stack. */
export function decodeValue(bytes: Uint8Array): Value {
  const options = { ...STRICT, useMaps: true, tags: { 2: bigIntDecoder, 3: bigNegIntDecoder } }
  return decodeCbor(bytes, { ...options, tokenizer: new ValueTokenizer(bytes, options) })
}
