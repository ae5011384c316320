// The dashboard's routes. test-system/dashboard drives its page.
import { afterAll, beforeAll, expect, test } from 'vitest'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import type { ProcessHost } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { resultDigest, resultOf } from '../../src/api/dashboard/result.ts'
import { encodeValue } from '../../src/core/codec.ts'
import { toValue } from '../../src/core/value.ts'
import { addUser, dashboardConfig, PASSWORD } from '../support/dashboard.ts'
import { Testbed } from '../support/testbed.ts'

const FORM = {
  ...{ targetType: 'glob', target: '*', fun: 'test.ping', args: '', matched: 2 },
  ...{ timeout: '120', deliverWithin: '', batch: '', canary: '', maxFail: '' },
}

const bed = new Testbed()
const cookies = { ada: '', bob: '', nobody: '' }
let origin = ''
let master: ProcessHost

function call(user: keyof typeof cookies, path: string, body?: unknown, headers = {}) {
  return fetch(`${origin}${path}`, {
    headers: { cookie: cookies[user], 'content-type': 'application/json', ...headers },
    ...(body !== undefined && { method: 'POST', body: typeof body === 'string' ? body : JSON.stringify(body) }),
  })
}

async function ask(user: keyof typeof cookies, path: string, body?: unknown) {
  return (await call(user, `/ui/api/${path}`, body)).json()
}

/** The stream ends once every target is final. */
async function newsOf(jid: string) {
  const text = await (await call('ada', `/ui/api/jobs/${jid}`)).text()
  return text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
}

beforeAll(async () => {
  const api = await freeAddress()
  origin = `http://${api}`
  master = await bed.master('master', dashboardConfig(api))
  await bed.minions(['web1', 'db1'], [master.address], await master.token())
  for (const username of ['ada', 'bob'] as const) {
    addUser(master, username)
    const response = await call('nobody', '/login', { username, password: PASSWORD })
    cookies[username] = response.headers.get('set-cookie').split(';')[0]
  }
  const withGrains = async () => (await ask('ada', 'matches', { targetType: 'grain', target: 'os:*' })).ids.length === 2
  await until('both minions', withGrains)
})
afterAll(() => bed.destroy())

test('only the login page is served without a session, and no other site can submit a job', async () => {
  const page = await call('nobody', '/ui/')
  expect(page.headers.get('content-security-policy')).toContain("default-src 'none'")
  expect(await page.text()).toContain('/ui/login.js')
  for (const path of ['main.js', 'api/fleet', 'api/jobs?limit=1', 'api/keys', 'api/functions', 'api/host/story?id=db1'])
    expect((await call('nobody', `/ui/${path}`)).status, path).toBe(401)
  expect((await call('ada', '/ui/api/jobs', FORM, { origin: 'https://elsewhere.example' })).status).toBe(403)
  expect(await ask('ada', 'jobs?limit=9')).toEqual([])
})

test.each([
  [{ matched: 1 }, 409, 'matched 1 when it was shown, and now matches 2'],
  [{ target: 'nothing', matched: 0 }, 409, 'matches no host'],
  [{ args: '"open' }, 400, 'a quote that is not closed'],
  [{ fun: 'cmd.run ls' }, 400, 'must be MODULE.FUNCTION'],
  [{ batch: 'some' }, 400, "At a time: 'some' is not a number of targets"],
  [{ maxFail: '1' }, 400, 'can stop only a rollout'],
  [{ timeout: '0' }, 400, 'leaves no time'],
  [{ targetType: 'range' }, 400, 'targetType is wrong'],
  ['{', 400, 'the body is wrong'],
])('a form with %j runs nothing', async (change, status, cause) => {
  const response = await call('ada', '/ui/api/jobs', typeof change === 'string' ? change : { ...FORM, ...change })
  expect([response.status, (await response.json()).error]).toEqual([status, expect.stringContaining(cause)])
  expect(await ask('ada', 'jobs?limit=9')).toEqual([])
})

test('a result that hosts share is sent once, and a large one only when it is asked for', async () => {
  const run = async (args: string) => {
    const { jid } = await ask('ada', 'jobs', { ...FORM, fun: 'cmd.run', args })
    const news = await newsOf(jid)
    expect(news.at(-1)).toEqual({ type: 'end' })
    return { jid, results: news.flatMap(({ results = [] }) => results.map(([, result]) => result)) }
  }
  expect((await run(`'printf "\\033[31msame"'`)).results).toEqual([{ text: 'same', cut: false }])
  const { jid, results } = await run(`'seq 100000'`)
  expect(results).toEqual([])
  expect(await ask('ada', `jobs/${jid}/result?id=db1`)).toEqual({ text: expect.stringMatching(/^1\n2\n/), cut: true })
})

test("a user is shown nothing of others' hosts, grains, jobs or keys", async () => {
  const { jid } = await ask('ada', 'jobs', FORM)
  const fleet = await ask('bob', 'fleet')
  expect(fleet).toMatchObject({ clusters: [{ site: 'default', hub: 'master', ids: ['web1'] }], pendingKeys: null })
  expect(await ask('bob', 'matches', FORM)).toEqual({ ids: ['web1'], notices: [] })
  const refused: [string, unknown?][] = [
    ['host/story?id=db1'],
    ['host/jobs?id=db1'],
    ['host/grains?id=db1'],
    ['host/grains?id=web1'],
    ['keys'],
    ['keys', { action: 'accept', keys: [], replacing: [] }],
    ['jobs', { ...FORM, matched: 1 }],
    [`jobs/${jid}`],
    [`jobs/${jid}/result?id=web1`],
    [`jobs/${jid}/steer`, { action: 'cancel' }],
    [`jobs/${jid}/retry`, { includeLost: true }],
  ]
  for (const [path, body] of refused) expect((await ask('bob', path, body)).error, path).toMatch(/bob may/)

  const own = await ask('bob', 'jobs', { ...FORM, target: 'web*', matched: 1 })
  expect(await ask('bob', 'jobs?limit=9')).toMatchObject([{ jid: own.jid, user: 'bob' }])
  expect(await ask('bob', 'host/jobs?id=web1')).toMatchObject([{ job: { jid: own.jid } }])
  expect(await ask('ada', 'host/grains?id=db1')).toContainEqual({ path: 'id', values: ['db1'] })
})

test("a host's story names no host that the user may not see", async () => {
  const told = async (user: 'ada' | 'bob', id: string) => JSON.stringify(await ask(user, `host/story?id=${id}`))
  await bed.minions(['wep22'], [master.address], await master.token())
  await until('wep22', async () => (await ask('ada', 'host/story?id=wep22')).healthy)
  expect(await told('ada', 'web22')).toContain('wep22')
  expect(await told('bob', 'web22')).not.toContain('wep22')

  await bed.crowd.stop()
  await until('both to be down', async () => (await told('ada', 'web1')).includes('went quiet then: db1'))
  expect(await told('bob', 'web1')).toMatch(/other minions? went quiet then"/)
})

test("no user revokes a relay's key, by replacing it or because it is also a minion", async () => {
  const token = await master.token('--role', 'relay,minion')
  await bed.listener('edge', ['--relay', '--minion', '--join', master.address, '--token', token])
  const isUp = async () => (await ask('ada', 'host/story?id=edge')).healthy
  await until('the relay', isUp)
  await bed.minions(['edge'], [master.address], null)
  const { key, holder } = await until('a second key for its id', async () => (await ask('ada', 'keys'))[0])

  const refusal = 'may not change the key of edge'
  expect((await ask('ada', 'keys', { action: 'accept', keys: [key], replacing: [holder.key] })).error).toContain(
    refusal,
  )
  for (const low of [{ fun: 'key.delete' }, { fun: 'key.accept', include_denied: true }])
    expect(await (await call('ada', '/', { client: 'wheel', match: 'edge', ...low })).text()).toContain(refusal)
  expect(await isUp()).toBe(true)
  expect((await ask('ada', 'keys', { action: 'reject', keys: [key], replacing: [] })).notices).toEqual([
    'Rejected edge.',
  ])
})

test('state runs that differ only in times and pids are the same, and a failure is never what is cut', () => {
  const target = (pid: number, stdout: string) => {
    const state = (result: boolean, more: object) => ({
      __run_num__: Number(!result),
      result,
      duration: pid / 7,
      ...more,
    })
    const value = {
      'cmd_|-build_|-make_|-run': state(true, { comment: 'Ran', changes: { pid, stdout } }),
      'pkg_|-nginx_|-nginx_|-installed': state(false, { comment: 'No such package', changes: {} }),
    }
    return { value: encodeValue(toValue(value)) }
  }
  const digest = (view) => resultDigest(resultOf(view, Number.POSITIVE_INFINITY), view)
  expect(digest(target(1, 'done'))).toBe(digest(target(2, 'done')))
  expect(digest(target(1, 'done'))).not.toBe(digest(target(1, 'other')))
  expect(resultOf(target(1, 'x'.repeat(1000)), 100)).toMatchObject({
    cut: true,
    states: [{ id: 'nginx', verdict: 'failed', comment: 'No such package' }, { verdict: 'changed' }],
  })
})
