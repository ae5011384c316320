import { mkdirSync, writeFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { until } from '../../../scripts/simnet/until.ts'
import { cable } from '../../support/cable.ts'
import { callOn } from '../../support/calls.ts'
import { numbered, testbed } from '../../support/testbed.ts'

const PATIENCE = { timeout: 120_000 }

async function jidsOf(master, name: string) {
  const jobs = Object.entries<{ User: string }>(await master.json('run', 'jobs.list_jobs'))
  return jobs.filter(([, { User }]) => User === `schedule:${name}`).map(([jid]) => jid)
}

test('a schedule runs while the master is away, also after a restart, and each run appears later as one job', async () => {
  const bed = testbed()
  mkdirSync(bed.file('tree'))
  const write = (name: string, data: object) => writeFileSync(bed.file(`tree/${name}`), JSON.stringify(data))
  const tick = { function: 'cmd.run', args: [`echo ran >> ${bed.file('ticks')}`], seconds: 0.3 }
  write('top.sls', { base: { '*': ['timers'] } })
  write('timers.sls', { schedule: { tick } })
  const slow = [`echo began >> ${bed.file('slow')}; ${bed.gate('never')}`]
  write('boot.sls', { slow: { 'schedule.present': [{ function: 'cmd.run' }, { job_args: slow }, { days: 1 }] } })
  const roots = { base: [bed.file('tree')] }
  const master = await bed.master('master', { pillar_roots: roots, file_roots: roots })
  const minion = bed.minion('web1', [master.address], await master.token(), {
    schedule: { broken: { function: 'test.ping', cron: '61 * * * *' } },
    startup_states: 'sls',
    sls_list: ['boot'],
  })
  await expect.poll(() => jidsOf(master, 'startup_states'), PATIENCE).toHaveLength(1)
  expect(JSON.stringify(await minion.json('call', 'state.apply', 'boot'))).toContain('Job slow in correct state')
  expect((await minion.run('status')).stdout).toMatch(
    /'broken' \(config\) does not run: cron '61 \* \* \* \*' is wrong/,
  )
  expect(minion.log().match(/a fault in the schedule/g)).toHaveLength(1)

  await master.stop()
  await minion.run('call', 'schedule.disable_job', 'tick')
  await minion.run('call', 'schedule.run_job', 'slow')
  await until('the slow job to begin', () => bed.appended('slow').length === 1)
  expect((await minion.run('call', 'schedule.run_job', 'slow')).stdout).toContain('maxrunning is 1')
  await minion.kill()
  await minion.start().ready()
  const before = bed.appended('ticks').length
  await minion.run('call', 'schedule.enable_job', 'tick')
  await until('runs with no master', () => bed.appended('ticks').length >= before + 2)
  await minion.run('call', 'schedule.disable')

  await master.start().ready()
  await expect.poll(async () => (await jidsOf(master, 'tick')).length - bed.appended('ticks').length, PATIENCE).toBe(0)
  const [[cutShort], ticks] = [await jidsOf(master, 'slow'), await jidsOf(master, 'tick')]
  expect((await master.lines('job', 'show', cutShort)).web1.outcome).toBe('interrupted')
  expect(await master.json('run', 'jobs.exit_success', ticks.at(-1))).toEqual({ web1: true })
})

test('minions that fire together get a jid each, a cut-off site master hands their runs up, and it runs its own runners', async () => {
  const bed = testbed()
  const top = await bed.master('top')
  const wan = await cable(top.address)
  const token = await top.token('--role', 'master,relay', '--site', 'east')
  const schedule = { census: { function: 'mine.update', args: ['m001'], run_on_start: true, seconds: 1 } }
  const site = await bed.listener('boss', ['--master', '--relay', '--join', wan.address, '--token', token], {
    schedule,
  })
  const ids = numbered('m', 3)
  await bed.minions(ids, [site.address], await site.token())
  const agents = [...bed.crowd.agents.values()]
  await until('both masters to be in reach', () => agents.every(({ node }) => node.channel.reach().size === 2))
  expect(await callOn(agents[0], 'schedule.add', 'x', 'function=test.ping', 'skip_function=test.true')).toMatchObject({
    result: false,
    comment: expect.stringContaining("does not support the option 'skip_function'"),
  })

  // The top gives the first run its jid, but the result reaches only the site master.
  const [{ node }] = agents
  const send = node.channel.send.bind(node.channel)
  const topKey = node.membership.roster.founding.record.key
  const bossKey = [...node.channel.reach().keys()].find((key) => key !== topKey)
  let delivered = false
  node.channel.send = (to, payload, secret) => {
    if (payload.type === 'jids-wanted') return send(topKey, payload, secret)
    if (payload.type !== 'scheduled') return send(to, payload, secret)
    // The minion may send it again once the top is back in reach, and the cable must then stay whole.
    if (!delivered) wan.cut()
    delivered = true
    for (const _ of ['once', 'and again']) send(bossKey, payload, secret)
  }
  const add = (agent) =>
    callOn(agent, 'schedule.add', 'hello', 'function=test.echo', 'job_args=[hi]', 'run_on_start=True')
  await add(agents[0])
  await until('the first result', () => delivered)
  await Promise.all(agents.slice(1).map(add))
  await expect.poll(() => jidsOf(site, 'hello'), PATIENCE).toHaveLength(ids.length)

  wan.heal()
  const jids = await jidsOf(site, 'hello')
  await expect.poll(() => jidsOf(top, 'hello'), PATIENCE).toEqual(jids)
  const returns = await Promise.all(jids.map((jid) => top.json('run', 'jobs.lookup_jid', jid)))
  expect(Object.assign({}, ...returns)).toEqual(Object.fromEntries(ids.map((id) => [id, 'hi'])))
  await expect.poll(async () => (await jidsOf(top, 'census')).length, PATIENCE).toBeGreaterThan(0)
})
