import fc from 'fast-check'
import { expect, test } from 'vitest'
import { decodeValue, encodeValue } from '../../src/value/codec.ts'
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

test('values print as Python prints them', () => {
  const values = [new Float(1), new Float(1e16), new Float(1e-5), 2n ** 70n, "it's\n", Uint8Array.of(97, 255), { b: 1 }]
  expect(repr(toValue(values))).toBe(`[1.0, 1e+16, 1e-05, 1180591620717411303424, "it's\\n", b'a\\xff', {'b': 1}]`)
})

test('a value nested without end is refused', () => {
  const nested = Uint8Array.from({ length: 1001 }, (_, index) => (index < 1000 ? 0x81 : 0))
  expect(() => decodeValue(nested)).toThrow('nested more than 200 deep')
})
