import { readFileSync } from 'node:fs'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { SILENT } from '../../scripts/simnet/crowd.ts'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import type { ProcessHost } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { parseAddress } from '../../src/base/address.ts'
import { defaultSettings } from '../../src/config/settings.ts'
import { startAgent } from '../../src/node/agent.ts'
import { Testbed } from '../support/testbed.ts'

const bed = new Testbed()
const at = { master: '', web1: '' }
let master: ProcessHost

async function get(host: keyof typeof at, route: string, method = 'GET') {
  const response = await fetch(`http://${at[host]}${route}`, { method })
  return [response.status, await response.text()] as const
}

async function scrape(host: keyof typeof at): Promise<Record<string, number>> {
  const [, text] = await get(host, '/metrics')
  return Object.fromEntries([...text.matchAll(/^(\w\S*) (\S+)$/gm)].map(([, series, value]) => [series, Number(value)]))
}

beforeAll(async () => {
  at.master = await freeAddress()
  at.web1 = await freeAddress()
  master = await bed.listener('master', ['--master', '--metrics', at.master])
  const settings = { metrics: parseAddress(at.web1, 'metrics'), concurrentJobs: 1 }
  await bed.minions(['web1'], [master.address], null, { settings })
})
afterAll(() => bed.destroy())

test('a minion is healthy at once, and ready only once it is enrolled and linked', async () => {
  await until('a pending key', async () => (await scrape('master')).muster_pending_keys === 1)
  expect(await get('web1', '/healthz')).toEqual([200, 'ok\n'])
  expect(await get('web1', '/readyz')).toEqual([503, 'not ready: this host is not enrolled\n'])
  expect(await get('master', '/readyz')).toEqual([200, 'ready\n'])

  await master.run('key', '-a', 'web1', '-y')
  await until('readiness', async () => (await get('web1', '/readyz'))[0] === 200)
  await until('presence', async () => (await scrape('master'))['muster_minions{site="default",presence="up"}'] === 1)
})

test('queues are read as they stand, and each outcome is counted once', async () => {
  const jids = [
    await master.submit('-t', '120', '-L', 'web1,nobody', 'cmd.run', bed.gate('first')),
    await master.submit('-t', '120', 'web1', 'cmd.run', `${bed.gate('first')}; false`),
  ]
  await until(
    'two running targets',
    async () => (await scrape('master'))['muster_open_targets{outcome="running"}'] === 2,
  )
  expect(await scrape('web1')).toMatchObject({ muster_minion_running_jobs: 1, muster_minion_waiting_jobs: 1 })

  bed.open('first')
  for (const jid of jids) await master.run('job', 'watch', jid)
  expect(await scrape('master')).toMatchObject({
    muster_jobs_total: 2,
    muster_open_jobs: 0,
    'muster_outcomes_total{outcome="ok"}': 1,
    'muster_outcomes_total{outcome="failed"}': 1,
    'muster_outcomes_total{outcome="offline"}': 1,
    'muster_outcomes_total{outcome="lost"}': 0,
    muster_result_latency_seconds_count: 2,
  })
  const { muster_result_latency_seconds_sum, muster_result_transit_seconds_sum } = await scrape('master')
  expect(muster_result_transit_seconds_sum).toBeLessThan(muster_result_latency_seconds_sum)
  expect(await scrape('web1')).toMatchObject({
    'muster_minion_outcomes_total{outcome="ok"}': 1,
    'muster_minion_outcomes_total{outcome="failed"}': 1,
    muster_minion_run_seconds_count: 2,
  })
})

test('a master names no minion, and the manual has every metric', async () => {
  const [[, ofMaster], [, ofMinion]] = [await get('master', '/metrics'), await get('web1', '/metrics')]
  expect(ofMaster).not.toContain('web1')
  const page = readFileSync(new URL('../../docs/metrics.md', import.meta.url), 'utf8')
  const names = [...`${ofMaster}\n${ofMinion}`.matchAll(/^# TYPE (\w+)/gm)].map(([, name]) => name)
  expect(names).toContain('muster_event_loop_delay_seconds')
  expect(names.filter((name) => !page.includes(`\`${name}\``))).toEqual([])
})

test('another route or method is refused, and a port that is taken stops the start', async () => {
  expect(await get('master', '/')).toEqual([404, expect.stringContaining('/metrics')])
  expect((await get('master', '/metrics', 'POST'))[0]).toBe(405)
  const metrics = parseAddress(at.master, 'metrics')
  const settings = defaultSettings({
    id: 'other',
    dataDir: bed.file('other'),
    roles: ['master'],
    listen: null,
    metrics,
  })
  await expect(startAgent(settings, SILENT)).rejects.toThrow(
    `cannot serve metrics on ${at.master}: another program has that port`,
  )
})

test('a minion that has lost its master is healthy and not ready', async () => {
  await master.kill()
  await until('the loss', async () => (await get('web1', '/readyz'))[1] === 'not ready: no master is in reach\n')
  expect(await get('web1', '/healthz')).toEqual([200, 'ok\n'])
})
