// Records are cut in the stores of stopped agents, which then start again.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Level } from 'level'
import { expect, test } from 'vitest'
import type { ProcessHost } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { testbed } from '../support/testbed.ts'

const PATIENCE = { timeout: 60_000 }

/** Cuts the chosen records short, and gives what is left of each. */
async function cut(host: ProcessHost, isChosen: (key: string, value: Buffer) => boolean, keep = 0.5) {
  await host.stop()
  const db = new Level<string, Buffer>(join(host.dir, 'data', 'store'), { valueEncoding: 'buffer' })
  const chosen = (await db.iterator().all()).filter(([key, value]) => !key.startsWith('meta/') && isChosen(key, value))
  const left = new Map(chosen.map(([key, value]) => [key, value.subarray(0, Math.floor(value.length * keep))]))
  for (const [key, value] of left) await db.put(key, value)
  await db.close()
  expect(left.size).toBeGreaterThan(0)
  return left
}

function lastOfEachTable(keys: string[]): string[] {
  return [...new Map(keys.map((key) => [key.split('/')[0], key])).values()]
}

async function keysOf(host: ProcessHost): Promise<string[]> {
  const db = new Level(join(host.dir, 'data', 'store'))
  return db
    .keys()
    .all()
    .finally(() => db.close())
}

const warningsOf = async (host: ProcessHost) => (await host.status()).warnings.join('\n')
const folderOf = (host: ProcessHost) => join(host.dir, 'data', 'damaged')

test('with a record cut in every table, each host names and keeps it, and goes on', async () => {
  const bed = testbed()
  const master = await bed.master()
  const relay = await bed.relay(master, 'east-1', 'east')
  const schedule = { tick: { function: 'test.ping', seconds: 3600 } }
  const config = { mine_functions: { 'test.ping': [] }, schedule }
  const web1 = bed.minion('web1', [relay.address], await master.token('--site', 'east'), config)
  await master.answering(1)
  const first = await master.submit('-t', '60', 'web1', 'cmd.run', 'echo first')
  await master.run('job', 'watch', first)
  await master.run('-t', '60', 'web1', 'event.send', 'a/tag')

  const hosts = [web1, relay, master]
  const damaged = new Map<ProcessHost, Map<string, Buffer>>()
  for (const host of hosts) {
    await host.stop()
    const chosen = lastOfEachTable((await keysOf(host)).filter((key) => !key.startsWith('roster-copy/')))
    damaged.set(host, await cut(host, (key) => chosen.includes(key)))
  }
  for (const host of hosts.toReversed()) await host.start().ready()
  for (const [host, records] of damaged) {
    const unnamed = async () => {
      const text = await warningsOf(host)
      return [...records.keys()].filter((key) => !text.includes(`record ${key} is damaged, and was set aside`))
    }
    await expect.poll(unnamed, PATIENCE).toEqual([])
    const kept = readdirSync(folderOf(host)).map((name) => readFileSync(join(folderOf(host), name)))
    for (const [key, bytes] of records) {
      expect(host.log()).toContain(`"key":"${key}"`)
      expect(kept).toContainEqual(bytes)
    }
  }
  await master.answering(1)
  expect((await master.lines('-t', '60', 'web1', 'cmd.run', 'echo again')).web1?.return).toBe('again')
  expect(await master.run('job', 'list')).toMatchObject({ status: 0, stdout: expect.stringContaining(first) })
  expect((await master.lines('job', 'show', first)).web1).toMatchObject({ outcome: 'ok', return: 'first' })

  await master.stop()
  writeFileSync(join(master.dir, 'muster.yaml'), 'id: master\nkeep_jobs_seconds: 1\n')
  await master.start().ready()
  expect(await warningsOf(master)).toContain('record job/')
  await until('all jobs to be pruned', async () => !/\d{20}/.test((await master.run('job', 'list')).stdout))
  rmSync(folderOf(master), { recursive: true })
  expect(await warningsOf(master)).not.toContain('damaged')
  await master.stop()
  expect((await keysOf(master)).filter((key) => /^(job|progress|row|open)\//.test(key))).toEqual([])
}, 180_000)

test('a job whose records are damaged runs no second time, and its targets are all accounted for', async () => {
  const bed = testbed()
  const master = await bed.master()
  const token = await master.token('--uses', '3')
  const [web1, web2, web3] = ['web1', 'web2', 'web3'].map((id) => bed.minion(id, [master.address], token))
  if (!web1 || !web2 || !web3) throw new Error('no minions')
  await master.answering(3)
  const command = `echo ran >>${bed.file('ran')}; ${bed.gate('go')}; echo done`
  const jid = await master.submit('-t', '600', '*', 'cmd.run', command)
  await until('all to start', () => bed.appended('ran').length === 3)
  await cut(master, (key) => key === `row/${jid}/web3` || key === `progress/${jid}`)
  bed.open('go')
  for (const minion of [web1, web2]) await minion.run('job', 'watch', jid)
  await cut(web1, (key) => key === `inbox/${jid}`)
  await cut(web2, (key) => key === `inbox/${jid}` || key === `recent/${jid}`)
  for (const host of [master, web1, web2]) await host.start().ready()
  await expect
    .poll(() => master.lines('job', 'show', jid), PATIENCE)
    .toMatchObject({
      web1: { outcome: 'ok', return: 'done' },
      web2: { outcome: 'interrupted', reason: expect.stringContaining('damaged; it may have run') },
      web3: { outcome: 'ok', return: 'done' },
    })
  expect(bed.appended('ran')).toHaveLength(3)
  expect((await master.run('job', 'list')).stdout).toMatch(new RegExp(`${jid}.* done .*2 ok, 1 interrupted`))
}, 180_000)

test('a damaged revocation readmits no key, and with no copy it stops the master until an operator agrees', async () => {
  const bed = testbed()
  const master = await bed.master()
  const web1 = bed.minion('web1', [master.address], await master.token('--uses', '5'))
  await master.answering(1)
  await master.run('key', '-y', '-d', 'web1')
  await web1.stop()
  await cut(master, (key, value) => key.startsWith('roster/') && value.includes('revocation'))
  await master.start().ready()
  web1.start()
  await until('web1 to have asked', async () => /pending/.test((await master.run('why', 'web1')).stdout))
  expect((await master.status()).minions?.up).toBe(0)

  const [key] = (
    await cut(master, (name, value) => name.startsWith('roster') && value.includes('revocation'), 0.1)
  ).keys()
  for (let tries = 0; tries < 2; tries++) expect(await master.start().exited).toBe(64)
  const [, named, file = ''] =
    /stored record (\S+) is damaged and has no sound copy.*remove (\S+);/.exec(master.log()) ?? []
  expect(named).toBe(key?.replace('-copy', ''))
  await web1.stop()
  rmSync(file)
  await master.start().ready()
}, 180_000)
