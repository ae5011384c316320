import { test } from 'vitest'
import type { ProcessHost } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { withFleet } from './small-fleet.ts'

const isKept = async (master: ProcessHost, jid: string) => (await master.run('job', 'show', jid)).status === 0

test.concurrent("jobs past a minion's cap wait in order, and a ping does not", ({ expect }) =>
  withFleet({ minions: { web1: { process_count_max: 2 } } }, async ({ master, ledger }) => {
    const jids = new Map<string, string>()
    const line = async (name: string) => (await master.lines('job', 'show', jids.get(name) ?? '')).web1
    for (const name of ['a', 'b', 'c', 'd', 'e']) {
      jids.set(name, await master.submit('-t', '60', 'web1', 'cmd.run', ledger.command(name, ':', true)))
      await until(`${name} to be taken on`, async () => (await line(name))?.outcome === 'running')
    }
    const started = () => [...ledger.read().keys()].sort()
    await until('two jobs to start', () => started().length >= 2)
    expect((await line('c'))?.reason).toBe("waits for one of the minion's 2 job slots")
    expect(await master.json('-t', '60', 'web1', 'test.ping')).toEqual({ web1: true })
    expect(started()).toEqual(['a', 'b'])

    await master.run('job', 'cancel', jids.get('c') ?? '')
    await until('c to be cancelled', async () => (await line('c'))?.outcome === 'cancelled')
    ledger.release('a')
    await until('a third job to start', () => started().length >= 3)
    expect(started()).toEqual(['a', 'b', 'd'])

    for (const name of jids.keys()) ledger.release(name)
    expect((await master.run('job', 'watch', jids.get('e') ?? '')).status).toBe(0)
    expect(started()).toEqual(['a', 'b', 'd', 'e'])
  }))

test.concurrent('months of jobs: those past their age go, but for one that is still open', ({ expect }) =>
  withFleet({ master: { keep_jobs_seconds: 2 }, minions: { web1: {} } }, async ({ master, ledger, ranOn }) => {
    const open = await master.submit('-t', '60', 'web1', 'cmd.run', ledger.command('open', ':', true))
    const done = await master.submit('-t', '60', 'web1', 'cmd.run', ledger.command('done', ':', false))
    await until('the finished job to go', async () => !(await isKept(master, done)))
    expect((await master.lines('job', 'show', open)).web1?.outcome).toBe('running')

    ledger.release('open')
    await until('the other to go too', async () => !(await isKept(master, open)))
    expect([ranOn('open'), ranOn('done')]).toEqual([['web1'], ['web1']])
  }))

test.concurrent('months of jobs: the oldest go once the history is past its size', ({ expect }) =>
  withFleet({ master: { keep_jobs_max_bytes: 250_000 }, minions: { web1: {} } }, async ({ master }) => {
    const jids: string[] = []
    for (let count = 0; count < 4; count++) {
      const { web1 } = await master.lines('-t', '60', 'web1', 'cmd.run', "printf '%0100000d' 0")
      jids.push(web1?.jid ?? '')
    }
    await until('the second job to go', async () => !(await isKept(master, jids[1] ?? '')))
    expect(await Promise.all(jids.map((jid) => isKept(master, jid)))).toEqual([false, false, true, true])
  }))
