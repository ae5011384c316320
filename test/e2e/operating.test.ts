import { expect, test } from 'vitest'
import { until } from '../../scripts/simnet/until.ts'
import { outcomes, testbed } from '../support/testbed.ts'

test('a watch says that a rollout is paused, and only the minion that asked for a job cancels all of it', async () => {
  const bed = testbed()
  const master = await bed.master('master', { peer: { a$: ['cmd.run$'] } })
  const token = await master.token()
  const [asker, other] = ['a', 'b'].map((id) => bed.minion(id, [master.address], token))
  await master.answering(2)

  const jid = await asker.submit('-b', '1', '*', 'cmd.run', bed.gate('go'))
  await until('a to run it', async () => (await master.lines('job', 'show', jid)).a.outcome === 'running')
  await master.run('job', 'pause', jid)
  const watch = master.begin('job', 'watch', jid)
  await until('the watch to say so', () => watch.stderr.includes(`muster job resume ${jid}`))
  await asker.run('job', 'cancel', jid)
  expect(outcomes(await master.lines('job', 'watch', jid))).toEqual({ a: 'cancelled', b: 'skipped' })

  const second = await asker.submit('*', 'cmd.run', bed.gate('go'))
  await until('b to run it', async () => (await master.lines('job', 'show', second)).b.outcome === 'running')
  expect((await other.run('job', 'cancel', second)).stdout).toContain('on this host only')
  bed.open('go')
  expect(outcomes(await master.lines('job', 'watch', second))).toEqual({ a: 'ok', b: 'cancelled' })
})

test('why names what stops a direct_returns minion, and a retired master does not call the fleet well', async () => {
  const bed = testbed()
  const founder = await bed.master('founder')
  const relay = await bed.relay(founder, 'east-1', 'east')
  const minion = bed.minion('web1', [relay.address], await founder.token(), { direct_returns: true })
  await founder.answering(1)
  await relay.kill()
  const { stdout } = await until('the link to end', async () => {
    const why = await minion.run('why')
    return why.stdout.includes('none in reach') && why
  })
  expect(stdout).toMatch(/returns +\S+ linked to master founder/)
  expect(stdout).toMatch(/next +the connection/)

  const token = await founder.token('--role', 'master')
  const heir = await bed.listener('heir', ['--master', '--join', founder.address, '--token', token])
  await until('the heir to retire the founder', async () => (await heir.run('key', '-d', 'founder', '-y')).status === 0)
  await until('the founder to know', async () => (await founder.run('why')).stdout.includes('this master was retired'))
  expect(await founder.run('run', 'manage.down')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('revoked'),
  })
})
