import { expect, test } from 'vitest'
import { until } from '../../scripts/simnet/until.ts'
import { outcomes, testbed } from '../support/testbed.ts'

async function twoMasters() {
  const bed = testbed()
  const first = await bed.master('m1')
  const second = await bed.listener('m2', [
    '--master',
    '--join',
    first.address,
    '--token',
    await first.token('--role', 'master'),
  ])
  return { bed, first, second }
}

const eventually = (read) => expect.poll(read, { timeout: 120_000 })

test('two masters: keys, grains and jobs replicate, each reaches the minions of the other, and one that was away catches up', async () => {
  const { bed, first, second } = await twoMasters()
  await bed.minions(['a'], [first.address], await second.token())
  await bed.minions(['b'], [second.address], await first.token())
  await Promise.all([first.answering(2), second.answering(2)])
  const early = await second.lines('*', 'test.echo', 'early')
  await eventually(() => first.lines('job', 'show', early.a.jid)).toEqual(early)

  await second.kill()
  await bed.minions(['c'], [first.address], await first.token(), { settings: { grains: new Map([['rack', 'r9']]) } })
  await first.answering(2)
  // A host can answer a ping before its grains have come.
  await eventually(async () => (await first.run('--preview-target', '-G', 'rack:r9')).stdout).toBe('- c\n')
  const missed = await first.lines('-G', 'rack:r9', 'test.echo', 'missed')
  await bed.crowd.agents.get('c').stop()
  await second.start().ready()
  await eventually(() => second.lines('job', 'show', missed.c.jid)).toEqual(missed)
  await eventually(async () => (await second.run('--preview-target', '-G', 'rack:r9')).stdout).toBe('- c\n')
})

test('the founder is lost mid-job: another master takes the result, retires it, and no host enrols again', async () => {
  const { bed, first, second } = await twoMasters()
  const relay = await bed.relay(first, 'east-1', 'east', [first.address, second.address])
  const minion = bed.minion('web1', [relay.address], await first.token())
  await Promise.all([first.answering(1), second.answering(1)])
  const jid = await first.submit('web1', 'cmd.run', `${bed.gate('go')}; echo survived`)
  await eventually(async () => outcomes(await second.lines('job', 'show', jid))).toEqual({ web1: 'running' })

  await first.kill()
  bed.open('go')
  await eventually(async () => (await second.lines('job', 'show', jid)).web1).toMatchObject({
    outcome: 'ok',
    return: 'survived',
  })
  expect((await second.run('key', '-d', 'm1', '-y')).status).toBe(0)
  await Promise.all([minion, relay, second].map((host) => host.stop()))
  await Promise.all([minion, relay, second].map((host) => host.start().ready()))
  await bed.minions(['web2'], [relay.address], await second.token())
  await second.answering(2)

  await first.start().ready()
  await until('the founder to be turned away', () => relay.log().includes('revoked'))
  await first.run('-t', '1', 'web1', 'cmd.run', `echo ran >> ${bed.file('runs')}`)
  expect(bed.appended('runs')).toEqual([])
})

test('a rollout is paused, resumed and cancelled from a master that did not issue it', async () => {
  const { bed, first, second } = await twoMasters()
  await bed.minions(['a', 'b', 'c'], [first.address], await first.token())
  await Promise.all([first.answering(3), second.answering(3)])
  const jid = await first.submit('-b', '1', '*', 'cmd.run', bed.gate('never'))
  await eventually(async () => (await second.lines('job', 'show', jid)).a?.outcome).toBe('running')

  for (const action of ['pause', 'resume', 'cancel']) expect((await second.run('job', action, jid)).status).toBe(0)
  expect(outcomes(await second.lines('job', 'watch', jid))).toEqual({ a: 'cancelled', b: 'skipped', c: 'skipped' })
  expect((await first.lines('job', 'watch', jid)).a.reason).toMatch(/cancelled by \S+ on m2/)
})

test('a cancel reaches the targets while their issuer is away, and is pending until it confirms', async () => {
  const { bed, first, second } = await twoMasters()
  await bed.minions(['a', 'b'], [second.address], await first.token())
  await Promise.all([first.answering(2), second.answering(2)])
  const jid = await first.submit('-b', '1', '*', 'cmd.run', bed.gate('never'))
  await eventually(async () => (await second.lines('job', 'show', jid)).a?.outcome).toBe('running')
  await first.kill()

  const { stdout, stderr } = await second.run('job', 'cancel', jid)
  expect(stdout + stderr).toContain('pending')
  await eventually(async () => (await second.lines('job', 'show', jid)).a.outcome).toBe('cancelled')
  await first.start().ready()
  await eventually(async () => (await first.lines('job', 'show', jid)).b.outcome).toMatch(/skipped|cancelled/)
  await eventually(async () => outcomes(await second.lines('job', 'show', jid))).toEqual(
    outcomes(await first.lines('job', 'watch', jid)),
  )
})

test('a master of another fleet is told so, and harms nothing', async () => {
  const bed = testbed()
  const [ours, theirs] = await Promise.all([bed.master('ours'), bed.master('theirs')])
  await bed.minions(['web1'], [ours.address], await ours.token())
  await theirs.stop()
  theirs.flags.push('--join', ours.address)
  await theirs.start().ready()

  await until('the refusal', async () => (await theirs.run('why')).stdout.includes('another fleet'))
  expect((await theirs.run('*', 'test.ping')).status).toBe(2)
  expect((await ours.run('status')).stdout).not.toContain('theirs')
  await ours.answering(1)
})
