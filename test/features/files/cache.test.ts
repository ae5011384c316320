import { mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { Cache } from '../../../src/net/bulk/cache.ts'
import { contentOf } from '../../../src/os/files/content.ts'

async function* chunks(text: string): AsyncIterable<Uint8Array> {
  yield Buffer.from(text)
}

test('a full cache drops what was used least recently, and keeps nothing that fails its hash', async () => {
  const dir = mkdtempSync(join(tmpdir(), 'muster-test-'))
  onTestFinished(() => rmSync(dir, { recursive: true }))
  const cache = new Cache(dir, 8)
  const { signal } = new AbortController()
  const use = async (text: string, sent = text) =>
    cache.ensure(await contentOf(chunks(text)), '', () => chunks(sent), signal)

  await expect(use('aaaa', 'evil')).rejects.toThrow(/does not match its hash/)
  expect(readdirSync(dir)).toEqual([])
  const [a, , , c] = [await use('aaaa'), await use('bbbb'), await use('aaaa'), await use('cccc')]
  expect(
    readdirSync(dir)
      .map((name) => join(dir, name))
      .sort(),
  ).toEqual([a, c].sort())
})
