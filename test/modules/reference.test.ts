import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { functionReference, PAGE } from '../../scripts/function-reference.ts'

test('docs/functions.md is current (npm run docs:functions)', async () => {
  expect(readFileSync(PAGE, 'utf8')).toBe(await functionReference())
})
