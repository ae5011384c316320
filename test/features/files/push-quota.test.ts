import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import path from 'node:path'
import { expect, test } from 'vitest'
import { until } from '../../../scripts/simnet/until.ts'
import { limits } from '../../../src/base/limits.ts'
import { defaultSettings } from '../../../src/config/settings.ts'
import { filesOptions } from '../../../src/features/files/options.ts'
import { PushQuota } from '../../../src/features/files/push-quota.ts'
import { temporaryDir } from '../../cli/scripted-agent.ts'

function master(dataDir = temporaryDir()) {
  const quota = new PushQuota(
    defaultSettings({ dataDir, ...filesOptions.given({ fileRecvMinionQuotaBytes: 100, fileRecvQuotaBytes: 250 }) }),
  )
  const push = (id: string, name: string, size: number) =>
    quota.within(id, name.split('/'), size, async (file) => {
      mkdirSync(path.dirname(file), { recursive: true })
      writeFileSync(file, Buffer.alloc(size))
    })
  return { dataDir, quota, push }
}

const landed = async (pushes: Promise<void>[]) =>
  (await Promise.allSettled(pushes)).filter(({ status }) => status === 'fulfilled').length

test("a minion's quota counts a replaced file once, outlasts a restart, and is freed by deleting", async () => {
  const { dataDir, push } = master()
  for (const size of [90, 100, 60]) await push('a', 'log/x', size)
  await expect(push('a', 'y', 41)).rejects.toThrow(/a has pushed .* file_recv_minion_quota/)
  await expect(master(dataDir).push('a', 'y', 41)).rejects.toThrow(/file_recv_minion_quota/)
  rmSync(path.join(dataDir, 'minions/a/files/log'), { recursive: true })
  await push('a', 'y', 100)
})

test('pushes at one moment pass neither quota together, and a failed one takes no room', async () => {
  const { dataDir, quota, push } = master()
  await expect(quota.within('a', ['x'], 100, () => Promise.reject(new Error('cut')))).rejects.toThrow('cut')
  expect(await landed(['1', '2', '3', '4'].map((name) => push('a', name, 50)))).toBe(2)
  expect(await landed(['b', 'c', 'd'].map((id) => push(id, 'x', 100)))).toBe(1)
  await expect(push('e', 'x', 51)).rejects.toThrow(/file_recv_quota/)
  rmSync(path.join(dataDir, 'minions/a'), { recursive: true })
  await until('room again', () => push('e', 'x', 100).then(() => true))
})

test('folders count as files do', async () => {
  const deep = `${'d/'.repeat(limits.pushedFilesPerMinion)}x`
  await expect(master().push('a', deep, 0)).rejects.toThrow(/10000 files and folders/)
})
