import { expect, test } from 'vitest'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import { until } from '../../scripts/simnet/until.ts'
import { cable } from '../support/cable.ts'
import { numbered, outcomes, testbed } from '../support/testbed.ts'

const all = (ids, outcome) => Object.fromEntries(ids.map((id) => [id, outcome]))

test('any job through a syndic: it ends with the last answer, and a minion attached to two runs it once', async () => {
  const bed = testbed()
  const master = await bed.master()
  const relays = await Promise.all(['east-1', 'east-2'].map((id) => bed.relay(master, id, 'east')))
  const ids = numbered('m', 24)
  await bed.minions(
    ids,
    relays.map(({ address }) => address),
    await master.token(),
  )
  await master.answering(24)

  // The test would time out long before this start deadline.
  const lines = await master.lines('-t', '1h', '*', 'cmd.run', `echo ran >> ${bed.file('runs')}`)
  expect(outcomes(lines)).toEqual(all(ids, 'ok'))
  expect(bed.appended('runs')).toHaveLength(24)
  expect(new Set(Object.values(lines).flatMap(({ via }) => via))).toEqual(new Set(['east-1', 'east-2']))
})

test("a syndic dies: minions move to the site's other relay mid-job, and with none, one line says that the site is cut off", async () => {
  const bed = testbed()
  const master = await bed.master()
  const [first, second] = await Promise.all(['east-1', 'east-2'].map((id) => bed.relay(master, id, 'east')))
  const ids = numbered('m', 12)
  await bed.minions(ids, [first.address, second.address], await master.token())
  await master.answering(12)

  const job = master.lines('-t', '30', '*', 'cmd.run', `echo ran >> ${bed.file('runs')}; ${bed.gate('go')}`)
  await until('all to start', () => bed.appended('runs').length === 12)
  await first.kill()
  bed.open('go')
  expect(Object.values(await job).map(({ outcome, via }) => `${outcome} ${via}`)).toEqual(ids.map(() => 'ok east-2'))
  expect(bed.appended('runs')).toHaveLength(12)

  await second.kill()
  await until('the relays to be missed', async () => (await master.run('status')).stdout.includes('12 down'))
  const { status, stderr } = await master.run('-t', '500ms', '*', 'test.ping')
  expect(status).toBe(1)
  expect(stderr.split('\n').filter((line) => line.includes('east'))).toEqual([
    expect.stringMatching(
      /12 offline in east: site east is cut off: relay east-\d and relay east-\d unreachable since .* with 11 other minions/,
    ),
  ])
})

test('a minion leaves a relay that has lost its master for one that has not', async () => {
  const bed = testbed()
  const master = await bed.master()
  const uplink = await cable(master.address)
  const stranded = await bed.relay(master, 'east-1', 'east', [uplink.address])
  const spare = await bed.relay(master, 'east-2', 'east')
  await spare.stop()
  await bed.minions(['web1'], [stranded.address, spare.address], await master.token())
  await master.answering(1)

  await spare.start().ready()
  uplink.cut()
  await until(
    'an answer by the other relay',
    async () => (await master.lines('web1', 'test.ping')).web1.via?.[0] === 'east-2',
  )
})

test("a site's operators run jobs on their own minions: a site master works while cut off, and hands its history up", async () => {
  const bed = testbed()
  const top = await bed.master('top')
  const wan = await cable(top.address)
  const token = await top.token('--role', 'master,relay', '--site', 'east')
  const site = await bed.listener('east-boss', ['--master', '--relay', '--join', wan.address, '--token', token])
  await bed.minions(['east1'], [site.address], await site.token())
  await bed.minions(['west1'], [top.address], await top.token('--site', 'west'))
  await top.answering(2)

  const both = await top.lines('*', 'test.echo', 'from the top')
  await until(
    "the site's part of that job",
    async () => (await site.lines('job', 'show', both.east1.jid)).east1?.outcome === 'ok',
  )
  expect(await site.lines('job', 'show', both.east1.jid)).toEqual({ east1: both.east1 })
  expect(await site.run('--site', 'west', '*', 'test.ping')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('site master of east'),
  })
  expect(await site.run('*', 'test.ping')).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('leaves out west1'),
  })
  expect((await site.lines('-L', 'west1', 'test.ping')).west1).toMatchObject({
    outcome: 'offline',
    reason: expect.stringContaining('site west'),
  })
  expect((await site.run('key', 'token', '--site', 'west')).status).toBe(2)
  expect((await site.run('key', 'token', '--role', 'relay')).status).toBe(2)

  wan.cut()
  await bed.minions(['east2'], [site.address], await site.token(), { settings: { grains: new Map([['rack', 'r9']]) } })
  await site.answering(2)
  const alone = await site.lines('*', 'cmd.run', 'echo alone')
  expect(outcomes(alone)).toEqual({ east1: 'ok', east2: 'ok' })
  expect((await top.run('job', 'show', alone.east1.jid)).status).toBe(2)

  wan.heal()
  await expect.poll(() => top.lines('job', 'show', alone.east1.jid), { timeout: 120_000 }).toEqual(alone)
  await expect.poll(() => top.json('-G', 'rack:r9', 'test.ping'), { timeout: 120_000 }).toEqual({ east2: true })
})

test('a deleted key: its link ends at once, in every site', async () => {
  const bed = testbed()
  const master = await bed.master()
  const east = await bed.relay(master, 'east-1', 'east')
  const west = await bed.relay(master, 'west-1', 'west', [east.address])
  const token = await master.token()
  await bed.minions(['e1', 'keep'], [east.address], token)
  await bed.minions(['w1'], [west.address], token)
  await master.answering(3)

  await master.run('key', '-d', '?1', '-y')
  const isLinked = (id) => bed.crowd.agents.get(id).node.uplinks()[0].link !== undefined
  await until('both links to end', () => !isLinked('e1') && !isLinked('w1'))
  expect(outcomes(await master.lines('*', 'cmd.run', `echo ran >> ${bed.file('runs')}`))).toEqual({ keep: 'ok' })
  expect(bed.appended('runs')).toHaveLength(1)
})

test('direct_returns keeps results from the relay, and holds them while no master can be dialled', async () => {
  const bed = testbed()
  const address = await freeAddress()
  const direct = await cable(address)
  const master = await bed
    .host('master', ['--master', '--listen', address, '--advertise', direct.address], {}, address)
    .start()
    .ready()
  const relay = await bed.relay(master, 'east-1', 'east')
  await bed.minions(['shy'], [relay.address], await master.token(), { settings: { directReturns: true } })
  await master.answering(1)
  expect((await master.lines('shy', 'test.echo', 'secret')).shy).toMatchObject({ return: 'secret', via: [] })

  direct.cut()
  await until('the direct link to end', () => bed.crowd.agents.get('shy').node.channel.reach(true).size === 0)
  const jid = await master.submit('shy', 'test.echo', 'later')
  await until('word of the held result', async () =>
    (await master.lines('job', 'show', jid)).shy.reason?.includes('direct_returns'),
  )
  direct.heal()
  expect((await master.lines('job', 'watch', jid)).shy).toMatchObject({ outcome: 'ok', return: 'later', via: [] })
})

test('a relay loop is named, and harms nothing', async () => {
  const bed = testbed()
  const master = await bed.master()
  const first = await bed.relay(master, 'east-1', 'east')
  const second = await bed.relay(master, 'east-2', 'east', [first.address])
  await bed.minions(['web1'], [second.address], await master.token())
  await master.answering(1)
  await first.stop()
  first.flags.push('--join', second.address)
  await first.start().ready()

  await until('the loop to be named', async () => {
    const { stdout, stderr } = await first.run('status')
    return (stdout + stderr).includes('relay loop')
  })
  await master.answering(1)
  expect(outcomes(await master.lines('*', 'cmd.run', `echo ran >> ${bed.file('runs')}`))).toEqual({ web1: 'ok' })
  expect(bed.appended('runs')).toHaveLength(1)
})
