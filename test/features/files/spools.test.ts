import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { limits } from '../../../src/base/limits.ts'
import { DiskSpools } from '../../../src/features/files/spools.ts'
import type { Call } from '../../../src/protocol/job.ts'
import { decodeValue, encodeValue } from '../../../src/value/codec.ts'
import { toValue } from '../../../src/value/value.ts'
import { call, minion, plain } from '../../modules/minion.ts'

const JID = '20240115102030057801'
const LIMIT_BYTES = 5_000_000
Object.assign(limits, { largeResultMaxBytes: LIMIT_BYTES })

/** The return as a master would get it. */
async function spooled(...calls: Call[]) {
  const host = minion()
  const dir = join(host.dir, 'spool')
  const spool = new DiskSpools(dir).open(JID)
  const { value, failure } = await host.execute(calls, { spool })
  await spool.seal(encodeValue(toValue(value)))
  await spool.close()
  expect(readdirSync(dir)).toEqual([JID])
  return { value: Object(plain(decodeValue(readFileSync(join(dir, JID))))), failure }
}

test('large output that is not UTF-8 keeps its bytes, beside the other returns of its job', async () => {
  const { value, failure } = await spooled(
    call('cmd.run', "head -c 4000000 /dev/zero; printf '\\377\\n'"),
    call('test.ping'),
  )
  expect([failure, value['test.ping']]).toEqual([null, true])
  expect(Buffer.concat([Buffer.alloc(4_000_000), Buffer.of(0xff)]).equals(value['cmd.run'])).toBe(true)
})

test('output past the limit is cut between characters, says so, and fails', async () => {
  const { value, failure } = await spooled(call('cmd.run', 'printf x; yes é | head -c 6000000'))
  expect(failure).toBe(`the output was cut at the limit of ${LIMIT_BYTES} bytes, and 1000002 more were dropped`)
  expect(value.slice(-200)).toContain(`é\né\n[muster: ${failure}]`)
})

test('output that the disk does not take is cut at what memory holds, and fails', async () => {
  const host = minion()
  writeFileSync(join(host.dir, 'file'), '')
  const spool = new DiskSpools(join(host.dir, 'file', 'spool')).open(JID)
  const { value, failure } = await host.execute(call('cmd.run', 'yes | head -c 4000000'), { spool })
  expect(failure).toMatch(/the output was cut .* disk could not take the rest \(ENOTDIR\)/)
  expect(String(value).slice(0, 4)).toBe('y\ny\n')
})
