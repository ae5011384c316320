import { once } from 'node:events'
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import type { ProcessHost } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { connect } from '../../src/node/library.ts'
import { closeBox, newKeys } from '../../src/states/secrets/nacl.ts'
import { writeFiles } from '../states/masterless.ts'
import { outcomes, Testbed } from '../support/testbed.ts'

const bed = new Testbed()
const keys = newKeys()
let returned = ''
const hook = createServer(async (request, response) => {
  returned += Buffer.concat(await request.toArray()).toString()
  response.end()
})
let api: string
let master: ProcessHost
let web1: ProcessHost

const job = async (...words: string[]) => (await master.lines('-t', '60', 'web1', ...words)).web1
const read = (name: string) => readFileSync(bed.file(name), 'utf8')

/** Every secret of these tests ends in `-Zq`. */
async function setPillar(age: string, port: number, more = '') {
  const box = await closeBox(Buffer.from(`${age}-boxed-Zq`), { ...keys, boxType: 'sealedbox' }, '')
  const db = `db: {password: ${age}-named-Zq, word: "NACL[${box}]", pin: ${age}-pin-Zq, port: ${port}}`
  writeFiles(bed.root, { 'pillar/own.sls': `#!yaml|nacl\n${db}\nshort: {token: abc}\n${more}` })
}

/** The history, the events, the returner, the logs and the data directories. */
async function expectNoLeak(disks = [master, web1]) {
  const { jid } = await job('test.ping')
  await until('the returner', () => returned.includes(`salt/job/${jid}/ret/web1`))
  const places = { returned, master: master.log(), minion: web1.log() }
  for (const words of [['job', 'list'], ['audit'], ['events', '--since', '1h', '--no-follow']]) {
    const { status, stdout } = await master.run(...words, '--out=json')
    expect([status, stdout.includes(jid)]).toEqual([0, true])
    places[words[0]] = stdout
  }
  for (const { dir } of disks) {
    for (const entry of readdirSync(dir, { recursive: true, withFileTypes: true })) {
      const path = join(entry.parentPath, entry.name)
      if (entry.isFile()) places[path] = readFileSync(path, 'latin1')
    }
  }
  expect(
    Object.entries(places).flatMap(([place, text]) => text.match(/.{0,80}-Zq/)?.map((hit) => [place, hit]) ?? []),
  ).toEqual([])
}

beforeAll(async () => {
  await once(hook.listen(0, '127.0.0.1'), 'listening')
  await setPillar('old', 5432)
  writeFiles(bed.root, {
    'pillar/top.sls': "base: {'*': [own]}",
    'salt/app.sls': `
{% set db = pillar.db %}
$DIR/app.conf:
  file.managed:
    - contents: |
        port={{ db.port }}
        password={{ db.password }}
        {{ db.word }} {{ db.pin }}
echo {{ db.password }}; cat $DIR/app.conf:
  cmd.run: [onchanges: [file: $DIR/app.conf], fire_event: true]`,
    'salt/peer.sls': `
{% set text = salt['publish.publish']('web1', 'cmd.run', 'cat $DIR/app.conf', timeout=60).web1 %}
{% set all = salt['saltutil.runner']('pillar.show_pillar', ['web1']) %}
$DIR/copy: {file.managed: [contents: {{ (text ~ ' ' ~ all.db.word) | json }}]}`,
    'salt/react.sls': `
write: {local.file.write: [tgt: web1, arg: [$DIR/reacted, {{ data.data.text }}]]}
tell: {local.file.write: [tgt: web1, arg: [$DIR/told, {{ data.data.text | string | replace('<masked>', '***') }}]]}`,
    'salt/react-here.sls': "{% do salt['file.write']('$DIR/reacted', data.data.text) %}",
    'salt/react-run.sls': 'run: {runner.state.orchestrate: [args: [mods: orch, pillar: {{ data.data | json }}]]}',
    'salt/orch.sls': `
write {{ pillar.db.word }}:
  salt.function: [name: cmd.run, tgt: web1, timeout: 60, arg: ['echo {{ pillar.token }} {{ pillar.db.word }} | tee $DIR/orch']]
read: {salt.function: [name: pillar.items, tgt: web1, timeout: 60]}
show: {salt.runner: [name: pillar.show_pillar, minion: web1]}`,
  })
  api = await freeAddress()
  master = await bed.master('master', {
    api,
    external_auth: { auto: { alice: ['pillar.get'] } },
    file_roots: { base: [bed.file('salt')] },
    pillar_roots: { base: [bed.file('pillar')] },
    'nacl.config': keys,
    secret_keys: ['pin'],
    reactor: [{ rotated: ['salt://react-*.sls', 'salt://react.sls'] }],
    peer: { web1: ['cmd.run'] },
    peer_run: { web1: ['pillar.show_pillar'] },
    'returner.webhook.url': `http://127.0.0.1:${hook.address().port}/`,
    master_job_cache: 'webhook',
    event_return: 'webhook',
    log_level: 'trace',
  })
  web1 = bed.minion('web1', [master.address], await master.token(), { log_level: 'trace' })
  await master.answering(1)
})
afterAll(async () => {
  await bed.destroy()
  hook.close().closeAllConnections()
})

test('a rotation, with a restart and a test run before it, shows neither password', async () => {
  const reports = [await job('state.apply', 'app')]
  await setPillar('new', 6432)
  await web1.stop()
  await web1.start().ready()
  const streamed = await master.run('-t', '60', '--stream', 'web1', 'cmd.run', `cat ${bed.file('app.conf')}`)
  expect(streamed.stdout).toContain('password=<masked>')
  reports.push(await job('state.apply', 'app', 'test=True'), await job('state.apply', 'app'))
  expect(reports.map(({ outcome }) => outcome)).toEqual(['ok', 'ok', 'ok'])
  expect(Object.values(reports[2].return)[0].changes.diff).toContain(
    '-port=5432\n-password=<masked>\n-<masked>\n+port=6432\n+password=<masked>\n+<masked> <masked>\n',
  )
  expect(JSON.stringify([reports, streamed])).not.toContain('-Zq')
  expect(read('app.conf')).toBe('port=6432\npassword=new-named-Zq\nnew-boxed-Zq new-pin-Zq\n')
  await expectNoLeak()
})

test('pillar is given in full to its caller, and to no one else', async () => {
  const db = { password: 'new-named-Zq', word: 'new-boxed-Zq', pin: 'new-pin-Zq', port: 6432 }
  const items = await job('pillar.items')
  expect(items.return).toEqual({ db, short: { token: 'abc' } })
  expect(await master.json('job', 'show', items.jid)).toEqual({
    web1: { db: { password: '<masked>', word: '<masked>', pin: '<masked>', port: 6432 }, short: { token: '<masked>' } },
  })
  const both = await job('pillar.get,config.get,test.echo', 'short:token', ',', 'db:word', ',', db.password)
  expect(both.return).toEqual({ 'pillar.get': 'abc', 'config.get': db.word, 'test.echo': '<masked>' })
  expect(Object.values((await master.json('job', 'watch', both.jid)).web1)).toEqual(Array(3).fill('<masked>'))
  expect(await web1.json('call', 'pillar.get', 'db')).toEqual({ local: db })
  expect(await master.json('run', 'pillar.show_pillar', 'web1')).toMatchObject({ db })
  await expectNoLeak()
})

test('a client gets what it asked for in full, and no other does', async () => {
  await master.run('user', 'add', 'alice', '--no-password')
  const token = (await master.run('user', 'token', 'alice')).stdout.trim()
  const ways = [{ configDir: master.dir }, { url: `http://${api}`, token }]
  for (const way of ways) {
    const [caller, other] = [connect(way), connect(way)]
    const asked = await caller.submit({ tgt: 'web1', fun: 'pillar.get', arg: ['db:word'], timeout: 60 })
    const returns = []
    for (const watched of [asked, other.job(asked.jid)]) for await (const target of watched) returns.push(target.return)
    expect(returns).toEqual(['new-boxed-Zq', '<masked>'])
  }
  const waited = await fetch(`http://${api}/`, {
    method: 'POST',
    headers: { 'X-Auth-Token': token, 'Content-Type': 'application/json', Accept: 'application/json' },
    body: JSON.stringify({ client: 'local', tgt: 'web1', fun: 'pillar.get', arg: ['db:word'], timeout: 60 }),
  })
  expect((await waited.json()).return).toEqual([{ web1: 'new-boxed-Zq' }])
  await expectNoLeak()
})

test('a template gets what another job or a runner returns unmasked', async () => {
  writeFiles(bed.root, { copy: 'before\n' })
  expect((await job('state.apply', 'peer')).outcome).toBe('ok')
  expect(read('copy')).toBe(`${read('app.conf').trim()} new-boxed-Zq\n`)
  await expectNoLeak()
})

test('a return that is too large to give in full fails, and no template gets its masks', async () => {
  const large = `yes $(grep password ${bed.file('app.conf')}) | head -c 4000000`
  const { return: text } = await job('publish.publish', 'web1', 'cmd.run', large, 'timeout=60')
  expect(text.web1.slice(0, 200)).toContain('can be shown only masked')
})

test('arguments are stored masked, and sent true after a restart of the master and by a retry', async () => {
  const command = `echo $API_TOKEN | tee -a ${bed.file('sent')}; test -e ${bed.file('mended')}`
  await web1.stop()
  const jid = await master.submit('--deliver-within', '10m', 'web1', 'cmd.run', command, 'env={API_TOKEN: typed-Zq}')
  await master.kill()
  await master.start().ready()
  await web1.start().ready()
  await until('the failure', async () => outcomes(await master.lines('job', 'show', jid)).web1 === 'failed')
  expect((await master.run('job', 'show', jid)).stderr).toContain('"API_TOKEN": "<masked>"')
  writeFiles(bed.root, { mended: '' })
  expect((await master.lines('job', 'retry', jid)).web1).toMatchObject({ outcome: 'ok', return: '<masked>' })
  expect(read('sent')).toBe('typed-Zq\ntyped-Zq\n')
  expect(await master.run('web1', 'cmd.run', command, 'env={API_TOKEN: <masked>}')).toMatchObject({
    status: 64,
    stderr: expect.stringContaining('holds <masked>'),
  })
  await expectNoLeak()
})

test('a reaction cannot put the mask of an event into a file', async () => {
  await job('event.send', 'rotated', 'text=new-named-Zq')
  await until('the second reaction', () => existsSync(bed.file('told')) && read('told') === '***\n')
  expect(existsSync(bed.file('reacted'))).toBe(false)
  const { warnings } = await master.status()
  for (const file of ['react', 'react-here', 'react-run'])
    expect(warnings).toContainEqual(expect.stringMatching(`${file}.sls, line \\d: .*holds <masked>`))
  expect((await master.run('run', 'state.orchestrate', 'orch', 'pillar={a: <masked>}')).stderr).toContain(
    'holds <masked>',
  )
})

test('a value that is set under the name of a secret is stored masked, and set true', async () => {
  // Grains are data, so this one does reach the disks.
  const set = await job('grains.setval', 'api_token', 'placed-Yq')
  expect(set.return).toEqual({ api_token: '<masked>' })
  const { stdout, stderr } = await master.run('job', 'show', set.jid)
  const events = await master.run('events', `salt/job/${set.jid}/*`, '--since', '1h', '--no-follow')
  for (const text of [stdout + stderr, events.stdout]) expect(text).toMatch(/^(?!.*-Yq).*grains\.setval/s)
  expect((await job('grains.get', 'api_token')).return).toBe('placed-Yq')
})

test('an orchestration and a scheduled run pass their secrets on, and report none', async () => {
  const { status, stdout, stderr } = await master.run('run', 'state.orchestrate', 'orch', 'pillar={token: orch-Zq}')
  expect([status, stdout + stderr]).toEqual([0, expect.not.stringContaining('-Zq')])
  expect(read('orch')).toBe('orch-Zq new-boxed-Zq\n')
  await expectNoLeak()

  const args = `job_args: ["TOKEN=timed-Zq printenv TOKEN | tee ${bed.file('timed')}; false"]`
  await setPillar('new', 6432, `schedule: {timed: {function: cmd.run, ${args}, hours: 1, run_on_start: true}}`)
  await job('saltutil.refresh_pillar')
  await job('schedule.run_job', 'timed')
  await until('the run to be returned', () => returned.includes('schedule:timed'))
  expect(read('timed')).toBe('timed-Zq\n')
  const stored = async () =>
    Object.entries(await master.json('run', 'jobs.list_jobs')).find(([, { User }]) => User === 'schedule:timed')?.[0]
  const retry = await master.run('job', 'retry', await until('the run to be stored', stored))
  expect(retry.stderr).toContain('muster web1 schedule.run_job timed')
  expect(read('timed')).toBe('timed-Zq\n')
  // A minion keeps its schedule as it is, to run it while no master is in reach.
  await expectNoLeak([master])
})
