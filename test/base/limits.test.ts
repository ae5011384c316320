import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { limits } from '../../src/base/limits.ts'

const UNITS = { '': 1, ms: 1, s: 1e3, min: 6e4, h: 36e5, d: 864e5, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 }

test('the manual has every limit, with its value and what happens there', () => {
  const page = readFileSync(new URL('../../docs/limits.md', import.meta.url), 'utf8')
  const rows = [...page.matchAll(/^\| `(\w+)` +\| ([\d,]+) ?(\w*) +\| \S.*\|$/gm)]
  const documented = rows.map(([, name, number, unit]) => [name, Number(number.replaceAll(',', '')) * UNITS[unit]])
  expect(Object.fromEntries(documented)).toEqual(limits)
})
