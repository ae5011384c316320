import { Writable } from 'node:stream'
import { expect, test } from 'vitest'
import { main } from '../../scripts/simnet/seeded/main.ts'

async function seeded(...argv: string[]): Promise<{ status: number; text: string }> {
  const chunks: Buffer[] = []
  const output = new Writable({
    write(chunk, _, done) {
      chunks.push(chunk)
      done()
    },
  })
  const status = await main(argv, output)
  return { status, text: Buffer.concat(chunks).toString() }
}

test('200 histories keep the promises, and meet every fault and outcome', { timeout: 300_000 }, async () => {
  const { status, text } = await seeded('--count', '200')
  expect(text).toMatch(/^200 histories from seed 1 in .*: clean\n$/m)
  expect(text).not.toContain('never occurred')
  expect(status).toBe(0)
})

test('a seed replays as the same transcript', async () => {
  const first = await seeded('--seed', '7')
  expect(first.text).toMatch(/\$ exec .*\* runs .*seed 7: clean\n$/s)
  expect(await seeded('--seed', '7')).toEqual(first)
})
