import { userInfo } from 'node:os'
import { expect, test } from 'vitest'
import { until } from '../../../scripts/simnet/until.ts'
import { testbed } from '../../support/testbed.ts'

test('a master tells who did what on another that is gone, and keeps no argument', async () => {
  const bed = testbed()
  const first = await bed.master('first')
  const masterToken = await first.token('--role', 'master')
  const token = await first.token()
  await bed.minions(['web1', 'web2'], [first.address], token)
  await until('the minions', async () => (await first.json('status')).minions.up === 2)
  const { jid } = (await first.lines('-t', '120', '-b', '1', 'web*', 'test.echo', 's3cret')).web1
  await first.run('run', 'jobs.lookup_jid', 's3cret')
  const second = await bed.listener('second', ['--master', '--join', first.address, '--token', masterToken])
  expect((await first.run('job', 'pause', jid)).stdout).toContain('has already ended')
  await first.run('key', '-d', 'web2', '-y')
  await until(
    'the records to be copied',
    async () => (await second.json('audit', '--action', 'key.delete')).length === 1,
  )
  await first.kill()

  const user = userInfo().username
  const all = await second.json('audit', '--user', user)
  expect(all.map(({ action }) => action)).toEqual(['key.delete', 'runner.run', 'job.run', 'token.make', 'token.make'])
  expect(JSON.stringify(all)).not.toMatch(new RegExp(`s3cret|${token}`))
  expect(await second.json('audit', '--minion', 'web2', '--since', '1d')).toMatchObject([
    { action: 'key.delete', target: 'web2', master: 'first', user },
    { action: 'job.run', target: 'web*', jid, minions: ['web1', 'web2'], detail: 'test.echo' },
    { action: 'key.accept', user: expect.stringMatching(/^token:/) },
  ])
  expect((await second.run('audit', '--until', '2001-01-01')).stdout).toMatch(/^TIME.*DETAIL\n$/)
})
