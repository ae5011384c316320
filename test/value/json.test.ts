import { expect, test } from 'vitest'
import { dumpJson, loadJson } from '../../src/value/json.ts'

test('keeps order, floats and every digit', () => {
  const text = '{"b": 1.0, "10": [12345678901234567890, 1e+16, NaN], "2": {"é\\"\\n": null}}'
  expect(dumpJson(loadJson(text, 'f'))).toBe(text)
})

test('indents, sorts and escapes as Python does', () => {
  const text = dumpJson(loadJson('{"b": [Infinity], "😀": {}, "a": []}', 'f'), {
    indent: 1,
    sortKeys: true,
    asciiOnly: true,
    strict: true,
  })
  expect(text).toBe('{\n "a": [],\n "b": [\n  "Infinity"\n ],\n "\\ud83d\\ude00": {}\n}')
})

test.each(['\n', '\n[1,]', '{\na: 1}', '\n"a', '\n"\\q"', '1\n2', `\n${'['.repeat(999)}`])(
  'names the line of a fault (%#)',
  (text) => {
    expect(() => loadJson(text, 'f')).toThrow('f, line 2: not valid JSON')
  },
)
