import { isDeepStrictEqual } from 'node:util'
import * as cborg from 'cborg'
import { bigIntEncoder } from 'cborg/taglib'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { decode, decodeValue, encode, encodeValue } from '../../src/value/codec.ts'
import { repr } from '../../src/value/python-text.ts'
import { Float, toValue } from '../../src/value/value.ts'

const key = fc.oneof(fc.string(), fc.bigInt(), fc.boolean(), fc.constant(null))
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    key,
    fc.string({ unit: 'grapheme' }),
    fc.double().map((number) => new Float(number)),
    fc.uint8Array(),
    fc.array(tie('value')),
    fc.array(fc.tuple(key, tie('value'))).map((entries) => new Map(entries)),
  ),
}))

test('every value comes back with its types and order', () => {
  fc.assert(
    fc.property(value, (original) => {
      expect(repr(decodeValue(encodeValue(original)))).toBe(repr(original))
    }),
    { seed: 1, numRuns: 500 },
  )
})

// Earlier releases wrote with cborg, and digests are taken of the bytes.
const IN_ORDER = { mapSorter: undefined }
const STRICT = { allowIndefinite: false, allowUndefined: false }

const edges = [23, 24, 255, 256, 2 ** 16, 2 ** 32, 2 ** 53].flatMap((edge) => [edge - 1, edge, -edge, -edge - 1])
const { message } = fc.letrec((tie) => ({
  message: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, false, 'a\ud800', '\ufeffa', 'é'.repeat(9000), new Uint8Array(70_000), ...edges),
    fc.string({ unit: 'binary', maxLength: 30 }),
    fc.string({ maxLength: 30 }),
    fc.maxSafeInteger(),
    fc.bigInt(-(2n ** 64n), 2n ** 64n - 1n),
    fc.double(),
    fc.float(),
    fc.integer({ min: -5000, max: 5000 }).map((eighths) => eighths / 8),
    fc.uint8Array(),
    fc.array(tie('message')),
    fc.dictionary(fc.oneof(fc.string(), fc.constantFrom('__proto__', 'constructor')), tie('message')),
  ),
}))

test('a message has the bytes that cborg gives it, and is read as cborg reads it', () => {
  fc.assert(
    fc.property(message, (original) => {
      const bytes = encode(original)
      expect(Buffer.compare(bytes, cborg.encode(original, IN_ORDER))).toBe(0)
      expect(isDeepStrictEqual(decode(bytes), cborg.decode(bytes, STRICT))).toBe(true)
    }),
    { seed: 1, numRuns: 1000 },
  )
})

test('a value has the bytes that cborg gives it', () => {
  const float = (object: unknown) => (object instanceof Float ? new cborg.Token(cborg.Type.float, object.value) : null)
  const options = { ...IN_ORDER, float64: true, typeEncoders: { bigint: bigIntEncoder, Object: float } }
  fc.assert(
    fc.property(value, (original) => Buffer.compare(encodeValue(original), cborg.encode(original, options)) === 0),
    { seed: 1, numRuns: 500 },
  )
})

test('every float of 16 bits is read and written as cborg does', () => {
  const differing = Array.from({ length: 2 ** 16 }, (_, bits) => Uint8Array.of(0xf9, bits >> 8, bits)).filter(
    (bytes) => {
      const number = cborg.decode(bytes)
      return !Object.is(decode(bytes), number) || Buffer.compare(encode(number), cborg.encode(number)) !== 0
    },
  )
  expect(differing).toEqual([])
})

test('damaged bytes are refused just where cborg refuses them', () => {
  const outcome = (read: () => unknown) => {
    try {
      return { read: read() }
    } catch {
      return 'refused'
    }
  }
  fc.assert(
    fc.property(message, fc.nat(40), fc.nat(255), fc.boolean(), (original, at, byte, isCut) => {
      const bytes = encode(original).slice(0, isCut ? at : undefined)
      bytes[at % bytes.length] = byte
      const [own, theirs] = [outcome(() => decode(bytes)), outcome(() => cborg.decode(bytes, STRICT))]
      return isDeepStrictEqual(own, theirs)
    }),
    { seed: 1, numRuns: 2000 },
  )
})

test.each([new Set(), new Date(), () => {}, 2n ** 64n])('%s is no part of a message', (item) => {
  expect(() => encode([item])).toThrow(/cannot be encoded|too large/)
})

test('values print as Python prints them', () => {
  const values = [new Float(1), new Float(1e16), new Float(1e-5), 2n ** 70n, "it's\n", Uint8Array.of(97, 255), { b: 1 }]
  expect(repr(toValue(values))).toBe(`[1.0, 1e+16, 1e-05, 1180591620717411303424, "it's\\n", b'a\\xff', {'b': 1}]`)
})

test('a value nested without end is refused', () => {
  const nested = Uint8Array.from({ length: 1001 }, (_, index) => (index < 1000 ? 0x81 : 0))
  expect(() => decodeValue(nested)).toThrow('nested more than 200 deep')
})
