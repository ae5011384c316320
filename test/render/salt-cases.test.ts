// Each case holds what Salt 3006.0 made of a file.
import { expect, test } from 'vitest'
import { render } from '../../src/render/pipeline.ts'
import { dumpJson } from '../../src/value/json.ts'
import cases from './fixtures/salt-cases.json'
import { contextWith } from './render-context.ts'

test.each(cases)('$id', async ({ sls, value, error }) => {
  const rendered = render({ file: 'case.sls', text: sls }, contextWith())
  if (error) await expect(rendered).rejects.toThrow(/^case\.sls.*, line \d+: /)
  else expect(JSON.parse(dumpJson(await rendered))).toEqual(value)
})
