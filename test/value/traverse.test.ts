import { expect, test } from 'vitest'
import { traverse } from '../../src/value/traverse.ts'
import { toValue } from '../../src/value/value.ts'

const data = toValue({ list: ['a', { key: 'b' }], ports: new Map([[80, 'http']]), empty: null })

test.each([
  ['list:0', 'a'],
  ['list:-2', 'a'],
  ['list:key', 'b'],
  ['ports:80', 'http'],
  ['empty', null],
  ['empty:a', undefined],
  ['list:0:0', undefined],
  ['list:5', undefined],
])('follows %s', (path, value) => expect(traverse(data, path, ':')).toBe(value))
