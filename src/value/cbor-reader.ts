// Reads CBOR of definite lengths. It refuses what would cost far more time, memory or stack than its size suggests.
import { limits } from '../base/limits.ts'
import * as cbor from './cbor.ts'
import { type Dict, Float, type Value } from './value.ts'

/** An empty map takes one byte, and some two hundred once it is read. */
const BYTES_PER_OBJECT = 8
/** V8 keeps a longer text that was built by concatenation as a chain of its pieces, which takes more memory. */
const JOINED_MAX_CHARS = 12

type Item<Own> = null | boolean | string | Uint8Array | Own | Item<Own>[]

/** Each subclass decides what numbers and maps become. */
abstract class Reader<Own> {
  readonly #buffer: Buffer
  #at = 0
  #depth = 0
  #objectsLeft: number

  constructor(bytes: Uint8Array) {
    this.#buffer = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
    this.#objectsLeft = limits.decodedObjectsMax + Math.floor(bytes.length / BYTES_PER_OBJECT)
  }

  whole(): Item<Own> {
    const item = this.item()
    if (this.#at < this.#buffer.length) throw new Error('more bytes follow the end of the value')
    return item
  }

  /** A bigint only where a number would lose digits. */
  protected abstract integer(integer: number | bigint): Own
  protected abstract bigInteger(integer: bigint): Own
  protected abstract float(number: number): Own
  protected abstract map(size: number): Own

  protected item(): Item<Own> {
    const first = this.#buffer[this.#pass(1)] ?? 0
    const kind = first & 0xe0
    if (kind === cbor.SIMPLE) return this.#simple(first)
    if (kind === cbor.TAG) return this.#tagged(first)
    const count = first - kind < cbor.FOLLOWS ? first - kind : this.#count(first)
    if (kind === cbor.UNSIGNED) return this.integer(count)
    if (kind === cbor.NEGATIVE)
      return this.integer(count < Number.MAX_SAFE_INTEGER ? -1 - Number(count) : -1n - BigInt(count))
    const size = Number(count)
    if (kind === cbor.TEXT) return this.#text(size)
    if (--this.#objectsLeft < 0) throw new Error('the value holds too many lists and dicts for its size')
    if (kind === cbor.BYTES) return this.#bytes(size)
    if (++this.#depth > limits.valueMaxDepth)
      throw new Error(`the value is nested more than ${limits.valueMaxDepth} deep`)
    const collection = kind === cbor.MAP ? this.map(size) : this.#list(size)
    this.#depth--
    return collection
  }

  /** Moves past so many bytes, and gives where they start. */
  #pass(size: number): number {
    const start = this.#at
    this.#at += size
    if (this.#at > this.#buffer.length) throw new Error('the bytes end within the value')
    return start
  }

  #count(first: number): number | bigint {
    const step = (first & 0x1f) - cbor.FOLLOWS
    if (step > 3) throw unknown(first)
    const start = this.#pass(1 << step)
    let count = 0
    for (let at = start; at < this.#at; at++) count = count * 256 + (this.#buffer[at] ?? 0)
    return count > Number.MAX_SAFE_INTEGER ? this.#buffer.readBigUInt64BE(start) : count
  }

  /** Most texts are keys, for which a call into Node.js costs more than a loop. */
  #text(size: number): string {
    const buffer = this.#buffer
    const start = this.#pass(size)
    const end = start + size
    if (size > JOINED_MAX_CHARS) return buffer.toString(undefined, start, end)
    let text = ''
    for (let at = start; at < end; at++) {
      const code = buffer[at] ?? 0
      if (code > 0x7f) return buffer.toString(undefined, start, end)
      text += String.fromCharCode(code)
    }
    return text
  }

  /** A copy, since a view would keep all of the message in memory. */
  #bytes(size: number): Uint8Array {
    const start = this.#pass(size)
    return new Uint8Array(this.#buffer.subarray(start, start + size))
  }

  #list(size: number): Item<Own>[] {
    const list: Item<Own>[] = []
    while (list.length < size) list.push(this.item())
    return list
  }

  #simple(first: number): Item<Own> {
    if (first === cbor.NULL) return null
    if (first === cbor.TRUE || first === cbor.FALSE) return first === cbor.TRUE
    if (first === cbor.FLOAT64) return this.float(this.#buffer.readDoubleBE(this.#pass(8)))
    if (first === cbor.FLOAT32) return this.float(this.#buffer.readFloatBE(this.#pass(4)))
    if (first === cbor.FLOAT16) return this.float(fromHalf(this.#buffer.readUInt16BE(this.#pass(2))))
    throw unknown(first)
  }

  #tagged(first: number): Own {
    if (first !== cbor.BIG_UNSIGNED && first !== cbor.BIG_NEGATIVE) throw unknown(first)
    const digits = ((this.#buffer[this.#at] ?? 0) & 0xe0) === cbor.BYTES ? this.item() : null
    if (!(digits instanceof Uint8Array) || digits.length * 8 > limits.templateIntegerMaxBits + 8)
      throw new Error(`an integer has more than ${limits.templateIntegerMaxBits} bits, or is malformed`)
    const magnitude = BigInt(`0x0${Buffer.from(digits).toString('hex')}`)
    return this.bigInteger(first === cbor.BIG_NEGATIVE ? -1n - magnitude : magnitude)
  }
}

export class MessageReader extends Reader<number | bigint | object> {
  protected integer(integer: number | bigint): number | bigint {
    return integer
  }

  protected bigInteger(): never {
    throw new Error('an integer is too large for a message')
  }

  protected float(number: number): number {
    return number
  }

  protected map(size: number): object {
    const object: Record<string, unknown> = {}
    for (let left = size; left > 0; left--) {
      const key = this.item()
      if (typeof key !== 'string') throw new Error('a key in a message is no text')
      const value = this.item()
      if (key !== '__proto__') object[key] = value
      else Object.defineProperty(object, key, { value, configurable: true, enumerable: true, writable: true })
    }
    return object
  }
}

export class ValueReader extends Reader<bigint | Float | Dict> {
  protected integer(integer: number | bigint): bigint {
    return BigInt(integer)
  }

  protected bigInteger(integer: bigint): bigint {
    return integer
  }

  protected float(number: number): Float {
    return new Float(number)
  }

  protected map(size: number): Dict {
    const dict = new Map<Value, Value>()
    for (let left = size; left > 0; left--) dict.set(this.item(), this.item())
    return dict
  }
}

function unknown(first: number): Error {
  return new Error(`no value starts with the byte 0x${first.toString(16)}`)
}

function fromHalf(bits: number): number {
  const [sign, exponent, fraction] = [bits & 0x8000 ? -1 : 1, (bits >> 10) & 0x1f, bits & 0x3ff]
  if (exponent === 0x1f) return fraction === 0 ? sign * Number.POSITIVE_INFINITY : Number.NaN
  return sign * (exponent === 0 ? fraction * 2 ** -24 : (fraction + 1024) * 2 ** (exponent - 25))
}
