// What users with narrow rights can and cannot reach, through runners and by aiming.
import { afterAll, beforeAll, expect, test } from 'vitest'
import { until } from '../../../scripts/simnet/until.ts'
import { ApiFleet } from '../../api/api-fleet.ts'
import { writeFiles } from '../../states/masterless.ts'
import { callOn } from '../../support/calls.ts'

const fleet = new ApiFleet()
const tokens: Record<string, string> = {}
const users = {
  runa: ['@runner'],
  wendy: [{ 'web*': ['test.ping', 'pillar.items'] }, '@runner'],
  alma: ['.*', '@runner'],
  kay: ['@manage', { '@wheel': ['key.delete'] }],
  pia: [{ '@runner': ['pillar.show_pillar', 'mine.get'] }],
}
const on = (id: string, fun: string, ...words: string[]) => callOn(fleet.bed.crowd.agents.get(id), fun, ...words)
const call = async (user: string, low: object) => {
  const { status, text } = await fleet.http('/', tokens[user], [{ client: 'local', ...low }])
  return { status, text }
}
const runner = (user: string, fun: string, kwarg = {}) => call(user, { client: 'runner', fun, kwarg })
const returned = async (asked: ReturnType<typeof call>) => JSON.parse((await asked).text).return[0]

beforeAll(async () => {
  const { bed } = fleet
  writeFiles(bed.root, {
    'pillar/top.sls': "base: {'*': [own]}",
    'pillar/own.sls': 'owner: {{ grains.id }}',
    'salt/wheel.sls': 'key.delete: {salt.wheel: [match: db1]}',
    'salt/runner.sls': 'manage.down: {salt.runner: [removekeys: true]}',
  })
  const config = {
    external_auth: { auto: users },
    pillar_roots: { base: [bed.file('pillar')] },
    file_roots: { base: [bed.file('salt')] },
    nodegroups: { data: 'I@owner:db1' },
    peer: { web1: [{ 'web*': [{ 'test.echo': { args: ['hi'] } }] }] },
    peer_run: { web1: [{ 'manage.down': [{}, { kwargs: { removekeys: 'True', tgt: 'old2' } }] }] },
  }
  await fleet.start(config, ['web1', 'web10', 'db1', 'old1', 'old2'])
  for (const name of Object.keys(users)) tokens[name] = await fleet.token(name)
  await on('db1', 'grains.setval', 'rack', 'r7')
  await on('db1', 'mine.send', 'test.echo', 'mined')
  await until(
    'the grain',
    async () => (await returned(runner('pia', 'mine.get', { tgt: 'db1', fun: 'test.echo' }))).db1,
  )
  for (const id of ['old1', 'old2']) await bed.crowd.agents.get(id)?.stop()
  await fleet.up(3)
})
afterAll(() => fleet.destroy())

test("@runner shows the pillar and the mine only of the user's own hosts", async () => {
  const pillar = (user: string, minion: string) => runner(user, 'pillar.show_pillar', { minion })
  for (const [user, id] of [
    ['runa', 'web1'],
    ['wendy', 'db1'],
    ['wendy', 'master_master'],
  ])
    expect((await pillar(user, id)).text).toContain('may not see the pillar')
  expect(await returned(pillar('wendy', 'web1'))).toEqual({ owner: 'web1' })
  expect(await returned(pillar('pia', 'db1'))).toEqual({ owner: 'db1' })
  expect(await returned(runner('wendy', 'mine.get', { tgt: '*', fun: 'test.echo' }))).toEqual({})
})

test('a right guess at the grains or the pillar of another host reads as a wrong one', async () => {
  const aims = (tgt: string) => [
    call('wendy', { tgt, tgt_type: 'compound', fun: 'test.ping' }),
    runner('wendy', 'manage.up', { tgt, tgt_type: 'compound' }),
    runner('runa', 'manage.status', { tgt, tgt_type: 'compound' }),
    runner('pia', 'mine.get', { tgt, tgt_type: 'compound', fun: 'test.echo' }),
    runner('wendy', 'mine.update', { tgt, tgt_type: 'compound' }),
    on('web1', 'publish.publish', tgt, 'test.echo', 'hi', 'compound'),
  ]
  expect(await returned(runner('alma', 'manage.up', { tgt: 'rack:r7', tgt_type: 'grain' }))).toEqual(['db1'])
  expect(await Promise.all(aims('G@rack:r7'))).toEqual(await Promise.all(aims('G@rack:r8')))
  expect(await Promise.all(aims('db1 and I@owner:db1'))).toEqual(await Promise.all(aims('db1 and I@owner:x')))
  expect(await returned(call('wendy', { tgt: 'data', tgt_type: 'nodegroup', fun: 'test.ping' }))).toEqual({})
  expect(await returned(call('wendy', { tgt: 'id:*', tgt_type: 'grain', fun: 'test.ping' }))).toEqual({
    web1: true,
    web10: true,
  })
})

test("a minion's rules match whole ids, and limit arguments", async () => {
  expect(await on('web1', 'publish.publish', 'web10', 'test.echo', 'hi')).toEqual({ web10: 'hi' })
  expect(await on('web10', 'publish.publish', 'web1', 'test.echo', 'hi')).toContain('no peer rule allows it')
  expect(await on('web1', 'publish.publish', 'web10', 'test.echo', 'high')).toContain('allows these arguments')
  expect(await on('web1', 'saltutil.runner', 'manage.down')).toEqual(['old1', 'old2'])
  expect(await on('web1', 'saltutil.runner', 'manage.down', 'removekeys=True')).toContain('allows these arguments')
})

test('@runner removes no key by any way, and a removal is audited under its caller', async () => {
  for (const user of ['runa', 'alma'])
    expect((await runner(user, 'manage.down', { removekeys: true })).text).toContain('may not delete these keys')
  expect((await runner('alma', 'state.orchestrate', { mods: 'wheel' })).text).toContain('may not run the wheel')
  expect((await runner('alma', 'state.orchestrate', { mods: 'runner' })).text).toContain('may not delete these keys')
  const single = { fun: 'salt.wheel', name: 'key.delete', match: 'db1' }
  expect((await runner('alma', 'state.orchestrate_single', single)).text).toContain('must name it in full')

  await runner('kay', 'manage.down', { removekeys: true, tgt: 'old1' })
  await on('web1', 'saltutil.runner', 'manage.down', 'removekeys=True', 'tgt=old2')
  const query = {
    user: null,
    action: 'key.delete',
    target: null,
    minion: null,
    jid: null,
    sinceMs: null,
    untilMs: null,
  }
  const replies = await fleet.ask({ type: 'audit', query: { ...query, limit: 100 } })
  const deleted = replies
    .flatMap((reply) => (reply.type === 'audit' ? reply.records : []))
    .filter((act) => !act.refused)
  expect(deleted).toMatchObject([
    { target: 'old2', user: expect.not.stringMatching('unknown'), from: 'web1' },
    { target: 'old1', user: 'kay' },
  ])
})
