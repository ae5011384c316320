import { readFileSync } from 'node:fs'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { until } from '../../scripts/simnet/until.ts'
import { limits } from '../../src/base/limits.ts'
import { UserDirectory } from '../../src/features/access/master.ts'
import { connect } from '../../src/node/library.ts'
import { bareCall } from '../../src/protocol/calls.ts'
import { ApiFleet } from './api-fleet.ts'

const CHECKER = `read -r password; [ "$1:$password" = 'lee:from ldap' ] && printf 'domain users\\nweb\\n'`
const config = {
  external_auth: {
    auto: {
      'admin*': ['.*', '@runner', '@wheel', '@jobs'],
      rundeck: ['test.*', 'cmd.run_all', '@jobs'],
      'web%': [{ 'web*': ['test.*', 'publish.*'] }, '@jobs', '@manage'],
    },
    ldap: { '^command': ['sh', '-c', CHECKER, 'checker'], 'domain users%': ['test.ping'] },
  },
}

const fleet = new ApiFleet()
let admin = ''
let wendy = ''

beforeAll(async () => {
  await fleet.start(config, ['web1', 'web2', 'db1'])
  admin = await fleet.token('admin')
  wendy = await fleet.token('wendy', ['web'])
  await fleet.users({ type: 'add', name: 'rundeck', password: 'p&ss wörd', groups: [] })
})
afterAll(() => fleet.destroy())

const call = (token: string, low: object) => fleet.http('/', token, [{ client: 'local', ...low }])
const returned = async (token: string, low: object) => (await call(token, low)).body.return[0]
const runner = (token: string, fun: string, more = {}) => returned(token, { client: 'runner', fun, ...more })
const logIn = (username: string, password: string, eauth = 'auto') =>
  fleet.http('/login', null, { username, password, eauth })

describe('clients', () => {
  test("Rundeck's salt step logs in, submits, polls and logs out", async () => {
    const headers = { 'Content-Encoding': 'UTF-8', Accept: 'application/json' }
    const credentials = new URLSearchParams({ username: 'rundeck', password: 'p&ss wörd', eauth: 'auto' })
    const login = await fleet.http('/login', null, credentials, { 'Content-Encoding': 'UTF-8' })
    const token = login.headers.get('X-Auth-Token')
    expect(login.body.return[0]).toMatchObject({ token, user: 'rundeck', perms: ['test.*', 'cmd.run_all', '@jobs'] })

    const form = new URLSearchParams({ fun: 'cmd.run_all', tgt: 'web1', arg: `${fleet.bed.gate('go')}; pwd` })
    form.append('arg', 'cwd=/')
    const submitted = await fleet.http('/minions', token, form, headers)
    const { jid } = submitted.body.return[0]
    expect(submitted.status).toBe(202)
    expect(submitted.body).toEqual({
      return: [{ jid, minions: ['web1'] }],
      _links: { jobs: [{ href: `/jobs/${jid}` }] },
    })

    const poll = async () => (await fleet.http(`/jobs/${jid}`, token, undefined, headers)).body
    expect((await poll()).return).toEqual([{}])
    fleet.bed.open('go')
    await until('the return', async () => 'web1' in (await poll()).return[0])
    const job = await poll()
    expect(job.return[0].web1).toMatchObject({ retcode: 0, stdout: '/' })
    expect(job.info[0]).toMatchObject({ jid, Function: 'cmd.run_all', User: 'rundeck', Minions: ['web1'] })
    // The plug-in reads the whole body as a map of lists.
    expect(Object.values(job).every(Array.isArray)).toBe(true)

    expect((await fleet.http('/logout', token)).status).toBe(200)
    expect((await fleet.http(`/jobs/${jid}`, token)).status).toBe(401)
  })

  test('a target with no return is false, with its outcome and reason beside it', async () => {
    const low = { tgt: ['web1', 'ghost'], expr_form: 'list', fun: 'test.ping' }
    const silent = { outcome: 'offline', reason: 'no accepted key has this id' }
    const { body } = await call(admin, low)
    expect(body.return).toEqual([{ web1: true, ghost: false }])
    expect(body.outcomes).toEqual([{ web1: { outcome: 'ok', reason: null }, ghost: silent }])
    expect((await fleet.http(`/jobs/${body.jids[0]}`, admin)).body.return).toEqual([{ web1: true }])
    expect(await returned(admin, { ...low, full_return: true })).toMatchObject({
      web1: { ret: true, retcode: 0 },
      ghost: { ret: false, retcode: 1, ...silent },
    })
    for (const client of ['local', 'local_async'])
      expect(await returned(admin, { client, tgt: 'none*', fun: 'test.ping' })).toEqual({})
  })

  test('typed arguments keep their types and their order, and KEY=VALUE is read', async () => {
    const arg = '["5", 1.0, 9007199254740993, "n=5", {"__kwarg__": true, "m": "6"}]'
    const body = `{"client": "local", "tgt": "web1", "fun": "test.arg", "arg": ${arg}, "kwarg": {"k": [true]}}`
    expect((await fleet.http('/', admin, body)).text).toContain(
      '{"args": ["5", 1.0, 9007199254740993], "kwargs": {"n": 5, "m": "6", "k": [true]',
    )
    const file = fleet.bed.file('appended')
    await call(admin, { tgt: 'web1', fun: 'file.write', arg: [file, 'a=b', 'last'] })
    expect(readFileSync(file, 'utf8')).toBe('a=b\nlast\n')
  })

  test('a batch gives one item a target, and YAML goes both ways', async () => {
    const yaml = { 'Content-Type': 'application/x-yaml', Accept: 'application/x-yaml' }
    const { text } = await fleet.http('/', admin, '- {client: local_batch, tgt: web*, fun: test.ping, batch: 1}', yaml)
    expect(text).toContain('return:\n- web1: true\n- web2: true\n')
  })

  test('a large return comes whole', async () => {
    const size = limits.resultMaxBytes + 500_000
    const { body } = await call(admin, { tgt: 'db1', fun: 'cmd.run', arg: `head -c ${size} /dev/zero | tr '\\0' x` })
    expect(body.return[0].db1.length).toBe(size)
    expect((await fleet.http(`/jobs/${body.jids[0]}`, admin)).body.return[0].db1.length).toBe(size)
  })

  test('runners, wheel functions, keys and minions have the shapes of Salt', async () => {
    expect(await runner(admin, 'manage.up', { tgt: 'web*' })).toEqual(['web1', 'web2'])
    const { jid, tag } = await returned(admin, { client: 'runner_async', fun: 'manage.up' })
    expect(tag).toBe(`salt/run/${jid}`)
    const found = async () => JSON.stringify(await runner(admin, 'jobs.lookup_jid', { kwarg: { jid } }))
    await until("the runner's result", async () => (await found()).includes('["db1","web1","web2"]'))
    expect(await runner(wendy, 'jobs.lookup_jid', { jid })).toEqual({})

    const { data } = await returned(admin, { client: 'wheel', fun: 'key.list_all' })
    expect(data).toMatchObject({ fun: 'wheel.key.list_all', user: 'admin', success: true })
    expect((await fleet.http('/keys', admin)).body).toEqual({ return: data.return })
    expect((await fleet.http('/keys/web1', admin)).body.return.minions.web1).toMatch(/^(\w\w:)+\w\w$/)
    expect((await fleet.http('/minions/db1', admin)).body.return[0].db1.id).toBe('db1')
  })

  test('only so many async runners run at once, and each that ends makes room', async () => {
    const low = { client: 'runner_async', fun: 'state.event', tagmatch: 'salt/netapi/hook/release', count: 1 }
    const some = Array(limits.apiCallsMax).fill(low)
    for (let n = 0; n < limits.apiAsyncCallsMax; n += some.length)
      expect((await fleet.http('/', admin, some)).status).toBe(200)
    const another = () => call(admin, { client: 'runner_async', fun: 'manage.up' })
    expect((await another()).body).toMatchObject({ status: 409, error: expect.stringContaining('async runners') })
    await until('room', async () => (await fleet.http('/hook/release', admin, {})) && (await another()).status === 200)
  })

  test('/run takes a password or a token in each call', async () => {
    const low = { client: 'local', tgt: 'web1', fun: 'test.ping' }
    const calls = [
      { ...low, username: 'lee', password: 'from ldap', eauth: 'ldap' },
      { ...low, token: wendy },
    ]
    expect((await fleet.http('/run', null, calls)).body.return).toEqual([{ web1: true }, { web1: true }])
    expect((await fleet.http('/run', null, [low])).status).toBe(401)
  })

  test.each(['the API', 'the control socket'])('the typed client follows and cancels a job over %s', async (way) => {
    const login = { url: fleet.url, username: 'rundeck', password: 'p&ss wörd', eauth: 'auto' }
    const muster = connect(way === 'the API' ? login : { configDir: fleet.configDir })
    const job = await muster.submit({ tgt: ['web1', 'ghost'], fun: 'test.echo', arg: ['007'] })
    const seen = []
    for await (const { id, outcome, return: value } of job) seen.push([id, outcome, value])
    expect(seen.sort()).toEqual([
      ['ghost', 'offline', null],
      ['web1', 'ok', '007'],
    ])

    const long = await muster.submit({ tgt: 'web2', fun: 'test.sleep', arg: [600] })
    let last = ''
    for await (const { outcome } of long.changes()) {
      last = outcome
      if (outcome === 'running') await long.cancel()
    }
    expect(last).toBe('cancelled')
    const broken = await muster.submit({ tgt: 'web1', fun: 'test.nothing' })
    for await (const { outcome } of broken) expect(outcome).toBe('failed')
    const retry = await broken.retry()
    for await (const line of retry) expect(line).toMatchObject({ id: 'web1', retry_of: broken.jid })
    await expect(broken.retry()).rejects.toThrow(`retry ${retry.jid} served`)
    expect((await broken.retry({ again: true })).minions).toEqual(['web1'])
    await expect(broken.retry({ agian: true })).rejects.toMatchObject({ kind: 'usage' })
    await expect(muster.submit({ tgt: 'none*', fun: 'test.ping' })).rejects.toMatchObject({ kind: 'unavailable' })
    await muster.close()
  })
})

describe('rights', () => {
  test.each([
    [{ tgt: 'web1', fun: 'cmd.run', arg: ['true'] }, 'may not run cmd.run'],
    [{ tgt: 'none*', fun: 'cmd.run' }, 'may not run cmd.run'],
    [{ tgt: '*1', fun: 'test.ping' }, 'may not run test.ping on'],
    [{ tgt: 'web1', fun: ['test.ping', 'cmd.run'], arg: [[], ['true']] }, 'may not run cmd.run'],
    [{ tgt: 'web1', fun: 'publish.publish', arg: ['*', 'test.ping'] }, 'must name it in full'],
    [{ tgt: 'web* and I@key:a*', tgt_type: 'compound', fun: 'test.ping' }, 'may not target by pillar'],
    [{ tgt: 'key:a*', tgt_type: 'pillar', fun: 'test.ping' }, 'may not target by pillar'],
    [{ client: 'runner_async', fun: 'pillar.show_pillar', arg: ['db1'] }, 'may not run the runner'],
    [{ client: 'wheel', fun: 'key.delete', match: 'db1' }, 'may not run the wheel function'],
  ])('%j is refused', async (low, cause) => {
    expect((await call(wendy, low)).body).toMatchObject({
      status: 401,
      code: 'denied',
      error: expect.stringContaining(cause),
    })
  })

  test('a refusal still tells what the calls before it did', async () => {
    const low = { client: 'local', fun: 'test.ping' }
    const { body } = await fleet.http('/', wendy, [
      { ...low, tgt: 'web1' },
      { ...low, tgt: 'db1' },
    ])
    expect(body).toMatchObject({ status: 401, return: [{ web1: true }] })
  })

  test('a user sees only the jobs and events that their rights cover', async () => {
    const [mine, all] = [await fleet.listen(wendy), await fleet.listen(admin)]
    const jidOf = async (tgt: string, fun: string) => (await call(admin, { tgt, fun, arg: ['true'] })).body.jids[0]
    const hidden = [await jidOf('*', 'test.echo'), await jidOf('web1', 'cmd.run')]
    await runner(admin, 'jobs.list_jobs')
    await fleet.http('/hook/ci/done', admin, { build: 7 }, { 'X-Source': 'ci' })
    const shown = await jidOf('web1', 'test.echo')

    expect((await mine.heard(`salt/job/${shown}/ret/web1`)).data).toMatchObject({ id: 'web1', return: 'true' })
    expect(mine.text()).toMatch(/^retry: 400\n/)
    expect(mine.events().filter(({ tag }) => hidden.some((jid) => tag.includes(jid)) || /run|hook/.test(tag))).toEqual(
      [],
    )
    const { data } = await all.heard('salt/netapi/hook/ci/done')
    expect(data).toMatchObject({ post: { build: 7 }, headers: { 'X-Source': 'ci' }, user: 'admin' })
    expect(all.text()).not.toContain(admin)

    const listed = Object.keys((await fleet.http('/jobs', wendy)).body.return[0])
    expect(listed).toContain(shown)
    for (const jid of hidden) {
      expect(listed).not.toContain(jid)
      expect(await runner(wendy, 'jobs.lookup_jid', { jid })).toEqual({})
      expect((await fleet.http(`/jobs/${jid}`, wendy)).body.return).toEqual([{}])
      expect((await fleet.http(`/jobs/${jid}/outcomes`, wendy)).status).toBe(404)
      expect((await fleet.http(`/jobs/${jid}/cancel`, wendy, {})).status).toBe(404)
    }
  })

  test("without @jobs, a user polls their own job and no other's", async () => {
    const { token } = (await logIn('lee', 'from ldap', 'ldap')).body.return[0]
    const pollOf = async (user: string) =>
      fleet.http(`/jobs/${(await call(user, { tgt: 'web1', fun: 'test.ping' })).body.jids[0]}`, token)
    expect((await pollOf(token)).body.return).toEqual([{ web1: true }])
    expect((await pollOf(admin)).status).toBe(401)
  })

  test("a user's control names the user itself, checks a retry, and refuses what it does not list", async () => {
    const { policy } = await fleet.master.node.parts.get(UserDirectory).users()
    const drain = async (groups: string[], request: object) => {
      const replies = []
      const { control } = policy.external('auto', { user: 'wendy', groups })
      for await (const reply of control({ user: 'root', ...request }, new AbortController().signal)) replies.push(reply)
      return replies
    }
    const [jid] = (await call(wendy, { tgt: 'web1', fun: 'test.nothing' })).body.jids
    const retry = { type: 'job-retry', jid, includeLost: false, detach: true, stream: false }
    expect(await drain(['web'], retry)).toMatchObject([{ job: { user: 'wendy' } }])
    await expect(drain([], retry)).rejects.toThrow('may do nothing')
    for (const request of [
      { type: 'token-list' },
      { type: 'call', calls: [bareCall('test.ping')] },
      { type: 'users', request: { type: 'list' } },
      { type: 'files', query: { type: 'stage', paths: ['/etc/passwd'] } },
    ])
      await expect(drain(['web'], request)).rejects.toThrow("only for the agent's own user")
  })
})

describe('bad input', () => {
  test.each(['/', '/jobs', '/keys', '/minions', '/events', '/hook/x', '/logout', '/nowhere'])(
    '%s needs a login',
    async (route) => {
      expect((await fleet.http(route, null)).status).toBe(401)
      expect((await fleet.http(route, 'f'.repeat(40), {})).status).toBe(401)
    },
  )

  test.each([
    ['[{"client": ', 400, 'not valid JSON'],
    ['[7]', 400, 'a list of calls'],
    ['{"client": "<b>"}', 400, 'client must be one of'],
    ['{"client": "local", "fun": "test.ping"}', 400, 'tgt is missing'],
    ['{"client": "local", "tgt": "*", "fun": "test.ping", "batch": "x"}', 400, 'batch:'],
    ['{"client": "local", "tgt": "(", "tgt_type": "pcre", "fun": "test.ping"}', 400, 'regular expression'],
    ['{"client": "local", "tgt": "*", "site": "a b", "fun": "test.ping"}', 400, 'site'],
    ['{"client": "runner", "fun": "manage.up", "tgt": "I@a:b", "tgt_type": "compound"}', 400, 'pillar'],
    ['{"client": "local", "tgt": "*", "fun": "test.ping", "btach": 1}', 400, 'Did you mean batch?'],
    ['{"client": "local", "tgt": "*", "fun": "test.arg", "kwargs": {"a": 1}}', 400, 'Did you mean kwarg?'],
    ['{"client": "local", "tgt": "*", "fun": "state.apply", "test": true}', 400, 'keyword in kwarg'],
    ['{"client": "runner", "fun": "no.such"}', 400, 'no.such'],
  ])('%s gets its cause', async (body, status, cause) => {
    expect((await fleet.http('/', admin, body)).body).toMatchObject({ status, error: expect.stringContaining(cause) })
  })

  test('a form loses no argument, and a hook takes plain text', async () => {
    const headers = { 'Content-Type': 'application/x-www-form-urlencoded' }
    const post = async (fields: string) =>
      (await fleet.http('/', admin, `client=local&tgt=web1&fun=test.arg&http_response=5&${fields}`, headers)).body
    expect((await post('arg[]=5%&arg[]=%C3%B6')).return[0].web1.args).toEqual(['5%', 'ö'])
    expect((await post('arg=date +%de')).error).toContain('%de in the form is not UTF-8')
    expect((await post('kwarg[test]=true')).error).toContain('no field kwarg[test]')

    const stream = await fleet.listen(admin)
    await fleet.http('/hook/note', admin, 'all done', { 'Content-Type': 'text/plain' })
    expect((await stream.heard('salt/netapi/hook/note')).data.post).toBe('all done')
  })

  test('a body that is too large, or of an unknown type, is refused', async () => {
    expect((await fleet.http('/', admin, ' '.repeat(limits.apiBodyMaxBytes + 1))).status).toBe(413)
    const padded = `{"client": "runner", "fun": "manage.up"}${' '.repeat(limits.apiAnonymousBodyMaxBytes)}`
    for (const route of ['/login', '/token', '/run'])
      expect((await fleet.http(route, 'f'.repeat(40), padded)).body.error).toContain('the most without a token')
    expect((await fleet.http('/run', admin, padded)).status).toBe(200)
    expect((await fleet.http('/', admin, '<x/>', { 'Content-Type': 'text/xml' })).status).toBe(415)
  })

  test("another site's page cannot use a browser's cookie", async () => {
    const cookie = (await logIn('lee', 'from ldap', 'ldap')).headers.get('set-cookie') ?? ''
    expect(cookie).toMatch(/HttpOnly; SameSite=Strict/)
    const Cookie = cookie.split(';')[0] ?? ''
    const form = new URLSearchParams({ client: 'local', tgt: 'web1', fun: 'test.ping' })
    const status = async (headers: object) => (await fleet.http('/', null, form, { Cookie, ...headers })).status
    expect(await status({ Origin: fleet.url })).toBe(200)
    for (const Origin of ['http://127.0.0.1:1', 'null']) expect(await status({ Origin })).toBe(403)
    expect((await fleet.http('/minions', null, undefined, { Cookie, 'Sec-Fetch-Site': 'same-site' })).status).toBe(403)
  })
})

describe('logins', () => {
  test('a wrong password, user or section is refused in the same words, and is in the audit trail', async () => {
    const tries = [logIn('rundeck', 'wrong'), logIn('admin', 'x'), logIn('lee', 'x', 'ldap'), logIn('lee', 'x', 'pam')]
    const answers = await Promise.all(tries)
    expect(new Set(answers.map(({ text }) => text)).size).toBe(1)
    expect(answers[0]?.status).toBe(401)
    const trail = async () => [...(await fleet.master.node.tables.audit.all()).values()]
    await until('the record', async () =>
      (await trail()).some(({ user, action, refused }) => user === 'rundeck' && action === 'login' && refused),
    )
  })

  test('guesses that are sent together are slowed', async () => {
    const answers = await Promise.all(Array.from({ length: 25 }, () => logIn('mallory', 'x', 'pam')))
    expect(answers.find(({ status }) => status === 429)?.headers.get('Retry-After')).toMatch(/^\d+$/)
  })

  test('deleting a user ends their tokens and their streams, and revoking ends one token', async () => {
    const [first, second] = [await fleet.token('admin2'), await fleet.token('admin2')]
    await fleet.users({ type: 'token-revoke', token: first })
    expect([(await fleet.http('/', first)).status, (await fleet.http('/', second)).status]).toEqual([401, 200])
    const stream = await fleet.listen(second)
    await fleet.users({ type: 'delete', name: 'admin2' })
    await stream.ended
    await fleet.token('admin2')
    expect((await fleet.http('/', second)).status).toBe(401)
  })

  test('a session outlives a restart, is stored only as a hash, and expires', async () => {
    const { token } = (await logIn('lee', 'from ldap', 'ldap')).body.return[0]
    await fleet.restart()
    expect((await fleet.http('/', token)).status).toBe(200)
    const { clock, tables } = fleet.master.node
    expect(JSON.stringify([...(await tables.credentials.all())])).not.toContain(token)
    clock.wall = () => Date.now() + limits.sessionMs
    expect([(await fleet.http('/', token)).status, (await fleet.http('/', admin)).status]).toEqual([401, 200])
  })
})
