import { expect, test } from 'vitest'
import { parseMomentMs } from '../../src/base/moment.ts'

const NOW_MS = Date.UTC(2026, 0, 15, 12)

test.each([
  ['2h', Date.UTC(2026, 0, 15, 10)],
  ['2024-02-29', Date.UTC(2024, 1, 29)],
  ['2026-01-01 00:30+02:00', Date.UTC(2025, 11, 31, 22, 30)],
])('%s is a moment', (text, atMs) => {
  expect(parseMomentMs(text, '--since', NOW_MS)).toBe(atMs)
})

test.each(['2026-02-29', '2026-04-31T10:00', '2026-13-01', '2026-01-15T25:00', 'yesterday'])(
  '%s is refused',
  (text) => {
    expect(() => parseMomentMs(text, '--since', NOW_MS)).toThrow(`--since: '${text}' is neither a duration`)
  },
)
