import fc from 'fast-check'
import { expect, test } from 'vitest'
import { readWord, splitKeyword } from '../../src/render/word.ts'
import { dumpYaml } from '../../src/render/yaml-dump.ts'
import { loadYaml, loadYamlWithLines } from '../../src/render/yaml-load.ts'
import { loadJson } from '../../src/value/json.ts'
import { repr } from '../../src/value/python-text.ts'
import { toValue } from '../../src/value/value.ts'
import dumps from './fixtures/salt-dumps.json'

test.each([
  ['\ufeffa: 1\r\nb: |\r\n  x\r\n', "{'a': 1, 'b': 'x\\n'}"],
  ['a: |\n  no last newline', "{'a': 'no last newline'}"],
  [
    'a:\n  - b: {c: wrapped\n  by the filter, d: 1}\ne: 2',
    "{'a': [{'b': {'c': 'wrapped by the filter', 'd': 1}}], 'e': 2}",
  ],
  ['a: &n 0644\nb: *n\n__proto__: !!binary aGk=', "{'a': 644, 'b': 644, '__proto__': b'hi'}"],
  ['', 'None'],
])('loads %j', (text, value) => expect(repr(loadYaml(text, 'f'))).toBe(value))

test('gives the line of each top-level key', () => {
  const { lines } = loadYamlWithLines('# note\na:\n  b: 1\n\nc: 2\n', 'f')
  expect(Object.fromEntries(lines)).toEqual({ a: 2, c: 5 })
})

const bomb = Array.from({ length: 40 }, (_, n) => `k${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join('\n')

test.each([
  ['a: 1\nb: 2\na: 3\n', "f, line 3: the key 'a' appears twice"],
  ['a: 1\nb: {{ x }}\n', 'f, line 2: a key cannot be a list or a mapping'],
  ['a: 1\nb:\u00a0x\nc: 2\n', 'line 2 has a no-break space'],
  ['a:\n\u00a0 b: 1\n  c: 2\n', 'line 2 has a no-break space'],
  ['a: &a [*a]', 'contains itself'],
  [`k0: &a0 x\n${bomb}`, 'its aliases expand to more than'],
  ['['.repeat(10_000), 'f, line 1: '],
])('refuses a bad file (%#)', (text, message) => expect(() => loadYaml(text, 'f')).toThrow(message))

// Each text is Salt 3006.0's, for a random value.
test.each(dumps)('dumps as Salt does (%#)', ({ json, options, yaml }) => {
  expect(dumpYaml(loadJson(json, 'case'), options)).toBe(yaml)
})

test('reads back what it writes', () => {
  fc.assert(
    fc.property(fc.jsonValue(), fc.constantFrom(true, false, null), (json, flow) => {
      const value = toValue(json)
      expect(repr(loadYaml(dumpYaml(value, { flow, sortKeys: false }), 'f'))).toBe(repr(value))
    }),
    { seed: 1, numRuns: 300 },
  )
})

test.each([
  ['1.10', '1.1'],
  ['010', '10'],
  ['on', 'True'],
  ['None', 'None'],
  ['1 # c', '1'],
  ['"true"', "'true'"],
  ['{a: [1, null]}', "{'a': [1, None]}"],
])('reads the word %j', (word, value) => expect(repr(readWord(word))).toBe(value))

test.each(['1_000', '1e3', 'a #b', '#a', 'a: b', '- a', '>', '|', '&a', '!x', '*', ' ', '---', 'a\nb', '[a'])(
  'leaves the word %j as it is',
  (word) => expect(readWord(word)).toBe(word),
)

test('splits keywords', () => {
  expect(['a.b=c=d', 'é=', '1a=2', 'a==b', 'a b=c', 'a=b\nc'].map(splitKeyword)).toEqual([
    ['a.b', 'c=d'],
    ['é', ''],
    null,
    null,
    null,
    null,
  ])
})
