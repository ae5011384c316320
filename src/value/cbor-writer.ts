// Writes CBOR with each number in its shortest form, and each map in its own order.
import * as cbor from './cbor.ts'
import { Float } from './value.ts'

/** Every writer starts in this shared buffer, so that nearly all allocate only their result. */
const SCRATCH = Buffer.alloc(16 * 1024)
const HEAD_MAX_BYTES = 9
const BEYOND_64_BITS = 1n << 64n

export class MessageWriter {
  #buffer = SCRATCH
  #at = 0

  whole(item: unknown): Uint8Array {
    this.#item(item)
    const written = new Uint8Array(this.#buffer.buffer, 0, this.#at)
    return this.#buffer === SCRATCH ? written.slice() : written
  }

  protected object(object: object): void {
    const isPlain = object.constructor === Object || Object.prototype.toString.call(object) === '[object Object]'
    if (!isPlain) throw new TypeError(`a ${object.constructor.name} cannot be encoded`)
    const keys = Object.keys(object)
    this.#head(cbor.MAP, keys.length)
    for (const key of keys) {
      this.#text(key)
      this.#item(Reflect.get(object, key))
    }
  }

  /** `magnitude` needs more than 64 bits. */
  protected bigInteger(_tag: number, magnitude: bigint): void {
    throw new RangeError(`${magnitude} is too large for a message`)
  }

  protected tagged(tag: number, item: unknown): void {
    this.#byte(tag)
    this.#item(item)
  }

  protected float64(number: number): void {
    this.#byte(cbor.FLOAT64)
    this.#at = this.#buffer.writeDoubleBE(number, this.#at)
  }

  #item(item: unknown): void {
    if (typeof item === 'string') this.#text(item)
    else if (typeof item === 'number') this.#number(item)
    else if (typeof item === 'boolean') this.#byte(item ? cbor.TRUE : cbor.FALSE)
    else if (typeof item === 'bigint') this.#integer(item)
    else if (item === null) this.#byte(cbor.NULL)
    else if (item === undefined) this.#byte(cbor.UNDEFINED)
    else if (typeof item !== 'object') throw new TypeError(`a ${typeof item} cannot be encoded`)
    else if (item instanceof Uint8Array) {
      this.#head(cbor.BYTES, item.length, item.length)
      this.#buffer.set(item, this.#at)
      this.#at += item.length
    } else if (Array.isArray(item)) {
      this.#head(cbor.LIST, item.length)
      for (const each of item) this.#item(each)
    } else if (item instanceof Map) {
      this.#head(cbor.MAP, item.size)
      item.forEach((each, key) => {
        this.#item(key)
        this.#item(each)
      })
    } else this.object(item)
  }

  #text(text: string): void {
    if (text.length < cbor.FOLLOWS && this.#shortAscii(text)) return
    const size = Buffer.byteLength(text)
    this.#head(cbor.TEXT, size, size)
    this.#at += this.#buffer.write(text, this.#at)
  }

  /** Most texts are keys, for which a call into Node.js costs more than a loop. False, with nothing written, for others. */
  #shortAscii(text: string): boolean {
    this.#reserve(cbor.FOLLOWS)
    const buffer = this.#buffer
    let at = this.#at
    buffer[at++] = cbor.TEXT | text.length
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index)
      if (code > 0x7f) return false
      buffer[at++] = code
    }
    this.#at = at
    return true
  }

  #number(number: number): void {
    if (!Number.isSafeInteger(number)) this.#float(number)
    else if (number >= 0) this.#head(cbor.UNSIGNED, number)
    else this.#head(cbor.NEGATIVE, -1 - number)
  }

  #float(number: number): void {
    const half = halfOf(number)
    if (half !== undefined) {
      this.#byte(cbor.FLOAT16)
      this.#at = this.#buffer.writeUInt16BE(half, this.#at)
    } else if (Math.fround(number) === number) {
      this.#byte(cbor.FLOAT32)
      this.#at = this.#buffer.writeFloatBE(number, this.#at)
    } else this.float64(number)
  }

  #integer(integer: bigint): void {
    const kind = integer < 0n ? cbor.NEGATIVE : cbor.UNSIGNED
    const magnitude = integer < 0n ? -1n - integer : integer
    if (magnitude <= Number.MAX_SAFE_INTEGER) this.#head(kind, Number(magnitude))
    else if (magnitude < BEYOND_64_BITS) {
      this.#byte(kind | (cbor.FOLLOWS + 3))
      this.#at = this.#buffer.writeBigUInt64BE(magnitude, this.#at)
    } else this.bigInteger(integer < 0n ? cbor.BIG_NEGATIVE : cbor.BIG_UNSIGNED, magnitude)
  }

  /** Leaves room for `bodyBytes` after it. */
  #head(kind: number, count: number, bodyBytes = 0): void {
    this.#reserve(HEAD_MAX_BYTES + bodyBytes)
    const buffer = this.#buffer
    if (count < cbor.FOLLOWS) {
      buffer[this.#at++] = kind | count
      return
    }
    const step = count < 2 ** 8 ? 0 : count < 2 ** 16 ? 1 : count < 2 ** 32 ? 2 : 3
    const start = this.#at
    buffer[start] = kind | (cbor.FOLLOWS + step)
    this.#at += 1 + (1 << step)
    for (let at = this.#at - 1, rest = count; at > start; at--, rest = Math.floor(rest / 256)) buffer[at] = rest % 256
  }

  /** Leaves room for a number after it. */
  #byte(byte: number): void {
    this.#reserve(HEAD_MAX_BYTES)
    this.#buffer[this.#at++] = byte
  }

  #reserve(bytes: number): void {
    if (this.#at + bytes <= this.#buffer.length) return
    const larger = Buffer.alloc(Math.max(2 * this.#buffer.length, this.#at + bytes + SCRATCH.length))
    this.#buffer.copy(larger, 0, 0, this.#at)
    this.#buffer = larger
  }
}

export class ValueWriter extends MessageWriter {
  protected override object(object: object): void {
    if (object instanceof Float) this.float64(object.value)
    else super.object(object)
  }

  protected override bigInteger(tag: number, magnitude: bigint): void {
    const digits = magnitude.toString(16)
    this.tagged(tag, Buffer.from(digits.length % 2 ? `0${digits}` : digits, 'hex'))
  }
}

/** The half-precision form of a number, if exact. As in earlier releases, a subnormal must be a power of two. */
function halfOf(number: number): number | undefined {
  if (Number.isNaN(number)) return 0x7e00
  const sign = number < 0 ? 0x8000 : 0
  if (!Number.isFinite(number)) return sign | 0x7c00
  const exponent = Math.floor(Math.log2(Math.abs(number)))
  const fraction = Math.abs(number) / 2 ** (exponent - 10) - 1024
  if (exponent >= -24 && exponent < -14) return fraction === 0 ? sign | (1 << (exponent + 24)) : undefined
  const fits = exponent >= -14 && exponent <= 15 && Number.isInteger(fraction)
  return fits ? sign | (((exponent + 15) << 10) + fraction) : undefined
}
