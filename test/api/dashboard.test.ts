// The dashboard's routes. test-system/dashboard drives its page.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import { CHILD_ENV, MUSTER_BIN, type ProcessHost } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { resultDigest, resultOf } from '../../src/api/dashboard/result.ts'
import { limits } from '../../src/base/limits.ts'
import { encodeValue } from '../../src/value/codec.ts'
import { toValue } from '../../src/value/value.ts'
import { addUser, dashboardConfig, fillHistory, PASSWORD } from '../support/dashboard.ts'
import { Testbed } from '../support/testbed.ts'

const FORM = {
  ...{ targetType: 'glob', target: '*', fun: 'test.ping', args: '' },
  ...{ timeout: '120', deliverWithin: '', batch: '', siteBatch: '', batchWait: '', canary: '', maxFail: '' },
}

const bed = new Testbed()
const cookies = { ada: '', bob: '', nobody: '' }
let knocks = 0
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

/** The form, with the hosts that its target matches now as those that were shown. */
async function confirmed(user: keyof typeof cookies, change: object = {}) {
  const form = { ...FORM, ...change }
  return { ...form, shownHosts: (await ask(user, 'matches', form)).digest ?? '' }
}

function search(user: keyof typeof cookies, query: object = {}) {
  const any = { text: '', open: false, paused: false, troubled: false, before: null, among: null, limit: 9 }
  return ask(user, 'search', { ...any, ...query })
}

/** Starts a minion with no token, and gives the keys that then wait for its id. */
async function knock(id: string) {
  const waiting = async () => (await ask('ada', 'keys')).filter((key) => key.id === id)
  const { length } = await waiting()
  await bed.crowd.start({ root: bed.file(`stranger-${knocks++}`), ids: [id], join: [master.address], token: null })
  return until(`a key of ${id}`, async () => (await waiting()).length > length && waiting())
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
  for (const path of [
    'main.js',
    'api/fleet',
    'api/jobs/1/offers',
    'api/keys',
    'api/functions',
    'api/host/story?id=db1',
  ])
    expect((await call('nobody', `/ui/${path}`)).status, path).toBe(401)
  expect((await call('ada', '/ui/api/jobs', FORM, { origin: 'https://elsewhere.example' })).status).toBe(403)
  expect((await search('ada')).jobs).toEqual([])
})

test.each([
  [{ target: 'nothing' }, 409, 'matches no host'],
  [{ args: '"open' }, 400, 'a quote that is not closed'],
  [{ fun: 'cmd.run ls' }, 400, 'must be MODULE.FUNCTION'],
  [{ batch: 'some' }, 400, "At a time: 'some' is not a number of targets"],
  [{ maxFail: '1' }, 400, 'can stop only a rollout'],
  [{ batchWait: '1' }, 400, 'only a rollout can wait'],
  [{ timeout: '0' }, 400, 'leaves no time'],
  [{ targetType: 'range' }, 400, 'targetType is wrong'],
  ['{', 400, 'the body is wrong'],
])('a form with %j runs nothing', async (change, status, cause) => {
  const response = await call(
    'ada',
    '/ui/api/jobs',
    typeof change === 'string' ? change : await confirmed('ada', change),
  )
  expect([response.status, (await response.json()).error]).toEqual([status, expect.stringContaining(cause)])
  expect((await search('ada')).jobs).toEqual([])
})

test('a result that hosts share is sent once, and a large one only when it is asked for', async () => {
  const run = async (args: string) => {
    const { jid } = await ask('ada', 'jobs', await confirmed('ada', { fun: 'cmd.run', args }))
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
  const { jid } = await ask('ada', 'jobs', await confirmed('ada'))
  const fleet = await ask('bob', 'fleet')
  expect(fleet).toMatchObject({ clusters: [{ site: 'default', hub: 'master', ids: ['web1'] }], pendingKeys: null })
  expect(await ask('bob', 'matches', FORM)).toEqual(await ask('ada', 'matches', { ...FORM, target: 'web1' }))
  const refused: [string, unknown?][] = [
    ['host/story?id=db1'],
    ['host/jobs?id=db1'],
    ['host/grains?id=db1'],
    ['host/grains?id=web1'],
    ['keys'],
    ['keys', { action: 'accept', keys: [], shown: [] }],
    ['jobs', await confirmed('bob')],
    [`jobs/${jid}/offers`],
    [`jobs/${jid}/retries`],
    [`jobs/${jid}`],
    [`jobs/${jid}/result?id=web1`],
    [`jobs/${jid}/steer`, { action: 'cancel', shownSteers: 0 }],
    [`jobs/${jid}/retry`, { includeLost: true, again: false, shown: { hosts: '', outcomes: '' } }],
  ]
  for (const [path, body] of refused) expect((await ask('bob', path, body)).error, path).toMatch(/bob may/)

  const own = await ask('bob', 'jobs', await confirmed('bob', { target: 'web*' }))
  expect((await search('bob')).jobs).toMatchObject([{ jid: own.jid, user: 'bob' }])
  expect(await ask('bob', 'host/jobs?id=web1')).toMatchObject([{ job: { jid: own.jid } }])
  expect(await ask('ada', 'host/grains?id=db1')).toContainEqual({ path: 'id', values: ['db1'] })
})

test('the form is told beforehand what would be refused, how fast it would go, and where quotes are missing', async () => {
  const check = (user: 'ada' | 'bob', change: object) => ask(user, 'check', { ...FORM, hostCount: 2, ...change })
  expect((await check('bob', {})).refusal).toContain('bob may not run test.ping')
  expect((await check('bob', { target: 'web1', fun: 'cmd.run' })).refusal).toContain('bob may not run cmd.run')
  expect((await check('bob', { target: 'web1' })).refusal).toBe(null)
  expect((await ask('bob', 'functions')).map(({ name }) => name)).toEqual(['test.ping'])
  expect((await check('ada', { canary: '0' })).pace).toBe('All at once.')
  expect((await check('ada', { canary: '1', batch: '50%' })).pace).toBe('As a rollout: 1 first, 50% at a time.')

  const mended = async (args: string) => (await check('ada', { fun: 'cmd.run', args })).hint?.args
  expect(await mended('uptime -p')).toBe("'uptime -p'")
  expect(await mended(`ps ax | grep 'a b' timeout=3 cwd=/`)).toBe(`"ps ax | grep 'a b'" timeout=3 cwd=/`)
  expect(await mended('dd if=/dev/zero count=1')).toBe("'dd if=/dev/zero count=1'")
  expect(await mended(`'uptime -p' /tmp`)).toBe(null)
  expect(await mended(`'uptime -p' timeout=3`)).toBe(undefined)
})

test('a job runs only on the very hosts and keys that were shown', async () => {
  const refusal = 'have changed since they were shown'
  const asMany = { ...(await confirmed('ada', { target: 'web1' })), target: 'db1' }
  expect((await ask('ada', 'jobs', asMany)).error).toContain(refusal)

  await master.run('key', '-a', (await knock('swap'))[0].fingerprint, '-y')
  const shown = await confirmed('ada', { target: 'swap' })
  const { jid } = await ask('ada', 'jobs', { ...shown, fun: 'cmd.run', args: 'false' })
  await newsOf(jid)
  const [retry] = (await ask('ada', `jobs/${jid}/offers`)).retries
  await master.run('key', '-a', (await knock('swap'))[0].fingerprint, '-y')
  expect((await ask('ada', 'jobs', shown)).error).toContain(refusal)
  expect((await ask('ada', `jobs/${jid}/retry`, retry)).error).toContain(refusal)
  expect((await search('ada', { text: 'swap' })).jobs).toMatchObject([{ jid }])
  await master.run('key', '-d', 'swap', '-y')
})

test('of two retries that were confirmed from one offer, one runs', async () => {
  const { jid } = await ask('ada', 'jobs', await confirmed('ada', { fun: 'cmd.run', args: 'false' }))
  await newsOf(jid)
  const [offer] = (await ask('ada', `jobs/${jid}/offers`)).retries
  const both = await Promise.all([1, 2].map(() => ask('ada', `jobs/${jid}/retry`, offer)))
  const [retry, ...others] = both.flatMap((answer) => answer.jid ?? [])
  expect(others).toEqual([])
  expect(await ask('ada', `jobs/${jid}/retries`)).toMatchObject([{ jid: retry }])
  expect((await newsOf(retry))[0].job.retryOf).toBe(jid)
  expect(await ask('ada', `jobs/${jid}/offers`)).toMatchObject({
    retries: [{ again: true, served: [{ jid: retry, ids: ['db1', 'web1'] }] }],
  })
})

test('a resume that was confirmed for one pause does not undo the next', async () => {
  const args = `'${bed.gate('steered')}'`
  const { jid } = await ask('ada', 'jobs', await confirmed('ada', { fun: 'cmd.run', args, batch: '1' }))
  const steer = (action: string, shownSteers: number) => ask('ada', `jobs/${jid}/steer`, { action, shownSteers })
  for (const [steers, action] of ['pause', 'resume', 'pause'].entries()) await steer(action, steers)
  for (const action of ['resume', 'cancel']) expect((await steer(action, 1)).error).toContain('has been paused since')
  expect((await search('ada', { open: true, paused: true })).jobs).toMatchObject([{ jid, state: 'paused', steers: 3 }])
  await steer('cancel', 3)
  await newsOf(jid)
  expect((await steer('cancel', 4)).error).toContain('has ended since')
})

test('a past job fills in the form exactly, or not at all', async () => {
  const againOf = async (jid: string) => (await ask('ada', `jobs/${jid}/offers`)).again
  const form = {
    ...FORM,
    site: 'default',
    fun: 'test.arg',
    args: `"it's" $'a\\nb' test=True`,
    timeout: '2m',
    batch: '50%',
    batchWait: '1ms',
  }
  const { jid } = await ask('ada', 'jobs', await confirmed('ada', form))
  expect(await againOf(jid)).toEqual({ form, forReal: { ...form, args: `"it's" $'a\\nb'` } })

  expect((await againOf(await master.submit('web1', 'state.test', 'motd'))).forReal).toMatchObject({
    fun: 'state.apply',
    args: 'motd',
  })

  const low = { client: 'local_async', tgt: 'web1', fun: 'test.arg', kwarg: { n: 1, s: '1', d: { a: [true] } } }
  const typed = await againOf((await (await call('ada', '/', low)).json()).return[0].jid)
  const news = await newsOf((await ask('ada', 'jobs', await confirmed('ada', typed.form))).jid)
  const [, { text }] = news.flatMap(({ results = [] }) => results)[0]
  expect([typed.form.args, text]).toEqual([
    `n=1 's="1"' "d={'a': [True]}"`,
    expect.stringMatching(/n: 1\s+s: 1\s+d:\s+a:\s+- True/),
  ])
  expect((await againOf(await master.submit('web1', 'test.ping,test.ping', ','))).obstacle).toContain(
    'several functions',
  )
})

test("a past job's secret is neither found by a search nor run again as its mask", async () => {
  const jid = await master.submit('web1', 'test.arg', 'password=hunter2hunter2')
  expect((await search('ada', { text: 'hunter2' })).jobs).toEqual([])
  const { form } = (await ask('ada', `jobs/${jid}/offers`)).again
  expect(form).toMatchObject({ args: "'password=<masked>'", timeout: '' })
  expect((await ask('ada', 'jobs', await confirmed('ada', form))).error).toContain('Type the secret in its place')
})

test('neither of two keys for one id is accepted, whichever way both are named', async () => {
  await knock('twin')
  const twins = await knock('twin')
  const [other] = await knock('single')
  const shown = [...twins, other]
  const both = twins.map(({ fingerprint }) => fingerprint).join()
  expect((await master.run('key', '-a', both, '-y')).stderr).toContain('several keys have this id')
  for (const match of [both, 'twin', 'tw*']) await call('ada', '/', { client: 'wheel', fun: 'key.accept', match })
  expect((await ask('ada', 'keys', { action: 'accept', keys: shown.map(({ key }) => key), shown })).notices).toEqual([
    'Accepted single.',
    expect.stringContaining('left 2 keys that claim the id twin'),
  ])
  expect((await ask('ada', 'keys')).filter(({ id }) => id === 'twin')).toEqual(twins)
})

test.each([
  ['-r', '-a', 'it has gone from pending to accepted', 'accepted'],
  ['-d', '-a', 'it has gone from pending to accepted', 'accepted'],
  ['-a', '-r', 'it has gone from pending to rejected', 'rejected'],
  ['-a', 'rival', 'another key has claimed this id', 'pending'],
])('key %s leaves a key alone that met %s while the question was open', async (flag, meanwhile, cause, state) => {
  const id = `asked${flag}${meanwhile}`
  await knock(id)
  const child = spawn(process.execPath, [MUSTER_BIN, '-c', master.dir, 'key', flag, id], { env: CHILD_ENV })
  onTestFinished(() => void child.kill())
  let stderr = ''
  child.stderr.on('data', (text) => {
    stderr += text
  })
  await until('the question', () => stderr.includes('Proceed?'))
  await (meanwhile === 'rival' ? knock(id) : master.run('key', meanwhile, id, '-y'))
  child.stdin.end('y\n')
  expect([(await once(child, 'close'))[0], stderr]).toEqual([1, expect.stringContaining(cause)])
  expect(Object.values(await master.json('key', '-l', state)).flat()).toContain(id)
})

test('a search covers the whole history a part at a time, and finds a jid or an open job at once', async () => {
  const open = await master.submit('-t', '120', 'web1', 'cmd.run', `${bed.gate('searched')} # Needle`)
  const fillers = await fillHistory(master, limits.jobsSearchedAtOnce + 10)
  const first = await search('ada', { text: 'needle WEB1' })
  expect(first).toMatchObject({ jobs: [], next: { before: fillers[10] } })
  const found = { jobs: [{ jid: open }], next: null }
  expect(await search('ada', { text: 'needle WEB1', before: first.next.before })).toMatchObject(found)
  expect(await search('ada', { text: open })).toMatchObject(found)
  expect(await search('ada', { text: 'needle', open: true })).toMatchObject(found)
  expect(await search('ada', { among: [open], troubled: true })).toMatchObject({ jobs: [], undecided: [open] })
  expect(await search('bob', { among: [open], troubled: true })).toMatchObject({ jobs: [], undecided: [] })
  expect((await search('bob', { text: open })).jobs).toEqual([])
  const page = await search('ada', { before: fillers[20] })
  expect(page.jobs.map(({ jid }) => jid)).toEqual(fillers.slice(11, 20).reverse())
  bed.open('searched')
})

test('a browser that logged out unheard loses its session at its next request, on any route', async () => {
  const response = await call('nobody', '/login', { username: 'ada', password: PASSWORD })
  const cookie = response.headers.get('set-cookie').split(';')[0]
  const status = async (sent: string) => (await call('nobody', '/jobs/1', undefined, { cookie: sent })).status
  expect(await status(cookie)).not.toBe(401)
  expect(await status(`${cookie}; muster_logged_out=1`)).toBe(401)
  expect(await status(cookie)).toBe(401)
})

test("a host's story names no host that the user may not see", async () => {
  const told = async (user: 'ada' | 'bob', id: string) => JSON.stringify(await ask(user, `host/story?id=${id}`))
  await bed.minions(['wep22'], [master.address], await master.token())
  await until('wep22', async () => (await ask('ada', 'host/story?id=wep22')).healthy)
  expect(await told('ada', 'web22')).toContain('wep22')
  expect(await told('bob', 'web22')).not.toContain('wep22')

  await bed.crowd.stop()
  await until('both to be down', async () => (await told('ada', 'web1')).match(/went quiet then: .*db1/))
  expect(await told('bob', 'web1')).toMatch(/other minions? went quiet then"/)
})

test("no user revokes a relay's key, by replacing it or because it is also a minion", async () => {
  const token = await master.token('--role', 'relay,minion')
  await bed.listener('edge', ['--relay', '--minion', '--join', master.address, '--token', token])
  const isUp = async () => (await ask('ada', 'host/story?id=edge')).healthy
  await until('the relay', isUp)
  const [claim] = await knock('edge')
  const change = { keys: [claim.key], shown: [claim, ...claim.holders] }
  expect(claim.actions).toEqual(['reject'])

  const refusal = 'may not change the key of edge'
  expect((await ask('ada', 'keys', { action: 'accept', ...change })).error).toContain(refusal)
  for (const low of [{ fun: 'key.delete' }, { fun: 'key.accept', include_denied: true }])
    expect(await (await call('ada', '/', { client: 'wheel', match: 'edge', ...low })).text()).toContain(refusal)
  expect(await isUp()).toBe(true)
  expect((await ask('ada', 'keys', { action: 'reject', ...change })).notices).toEqual(['Rejected edge.'])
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
