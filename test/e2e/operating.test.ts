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
