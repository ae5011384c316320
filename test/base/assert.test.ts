import { spawnSync } from 'node:child_process'
import { buildSync } from 'esbuild'
import { expect, test } from 'vitest'

test('a broken invariant ends the process by its name, though its caller catches every error', () => {
  const contents = `
    import { assert } from './src/base/assert.ts'
    assert(true, 'this one holds')
    const work = async () => assert(false, 'counts add up')
    work().catch(() => setImmediate(() => console.log('went on')))`
  const [bundle] = buildSync({ stdin: { contents, resolveDir: process.cwd() }, bundle: true, write: false }).outputFiles
  const { status, stdout, stderr } = spawnSync(process.execPath, { input: bundle.text, encoding: 'utf8' })
  expect({ status, stdout }).toEqual({ status: 1, stdout: '' })
  expect(stderr).toContain('an invariant is broken: counts add up')
})
