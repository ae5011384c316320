// Two masters of the whole fleet, and a site master behind a link that can be cut. The tests run in order.
import { afterAll, beforeAll, expect, test } from 'vitest'
import { FaultProxy } from '../../../scripts/simnet/network/fault-proxy.ts'
import { freeAddress } from '../../../scripts/simnet/ports.ts'
import { MUSTER_BIN, type ProcessHost } from '../../../scripts/simnet/process-host.ts'
import { until } from '../../../scripts/simnet/until.ts'
import { parseAddress } from '../../../src/base/address.ts'
import { writeFiles } from '../../states/masterless.ts'
import { Testbed } from '../../support/testbed.ts'

const bed = new Testbed()
const wan: FaultProxy[] = []
let m1: ProcessHost
let m2: ProcessHost
let site: ProcessHost
let east1: ProcessHost

const note = (tgt: string, file: string) => `
note:
  local.file.append:
    - tgt: ${tgt}
    - arg:
      - ${bed.file(file)}
      - {{ data.id }} {{ data.data.v }}`

const FILES = {
  'salt/deployed.sls': note('west1', 'deployed'),
  'salt/local.sls': note('east1', 'local'),
  'salt/admit.sls': `{% if data.act == 'pend' and data.id == 'new1' %}
admit: {wheel.key.accept: [match: {{ data.id }}]}
{% endif %}`,
  'salt/greet.sls': `greet:
  runner.event.send: [args: [tag: app/greeted, data: {who: {{ data.id }}, mine: {{ salt['mine.get']('*', 'x') }}}]]`,
  'salt/broken/a.sls': 'fine: 1\n{% if %}',
  'salt/broken/b.sls': 'lost: {local.test.ping: []}\nkept: {runner.event.send: [tag: app/kept]}',
  'salt/loop/runner.sls': 'again: {runner.event.send: [tag: loop/runner]}',
  'salt/loop/template.sls': "{% do salt['event.send']('loop/template') %}",
  'salt/loop/script.sls': `again: {local.cmd.run: [tgt: west1, arg: ["{{ data.data.command }}"]]}`,
  'salt/loop/key.sls': `{% if data.id == 'new1' %}
flip: {wheel.key.{{ 'reject' if data.act == 'accept' else 'accept' }}: [match: new1, include_{{ data.act }}ed: true]}
{% endif %}`,
  'salt/burst.sls': "{% for v in range(60) %}{% do salt['event.send']('app/burst', {'v': v}) %}{% endfor %}",
  'salt/count.sls': 'count: {local.test.echo: [tgt: west1, arg: [{{ data.data.v }}]]}',
  'salt/fires.sls': 'quiet: {test.nop: [fire_event: done]}\napp/state: {event.send: [data: {v: 1}]}',
}

const RULES = {
  'app/deployed': 'deployed.sls',
  'app/flood': 'burst.sls',
  'app/burst': 'count.sls',
  'salt/auth': 'admit.sls',
  'salt/minion/new1/start': 'greet.sls',
  'app/broken': ['broken/*.sls', 'absent.sls'],
  'loop/runner': 'loop/runner.sls',
  'loop/template': 'loop/template.sls',
  'loop/script': 'loop/script.sls',
  'salt/key': 'armed.sls',
}

function configWith(rules: Record<string, string | string[]>) {
  const reactor = Object.entries(rules).map(([glob, files]) => ({ [glob]: [files].flat().map((f) => `salt://${f}`) }))
  return { reactor, presence_events: true, file_roots: { base: [bed.file('salt')] } }
}

async function overWan({ address: target }: ProcessHost) {
  const address = await freeAddress()
  const proxy = new FaultProxy(parseAddress(target, 'target'), 0)
  await proxy.listen(parseAddress(address, 'address'))
  wan.push(proxy)
  return address
}

beforeAll(async () => {
  writeFiles(bed.root, { ...FILES, 'salt/armed.sls': '' })
  m1 = await bed.master('m1', configWith(RULES))
  const [forMaster, forSite, forWest] = await Promise.all([
    m1.token('--role', 'master'),
    m1.token('--role', 'master,relay', '--site', 'east'),
    m1.token('--site', 'west'),
  ])
  m2 = await bed.listener('m2', ['--master', '--join', m1.address, '--token', forMaster], configWith(RULES))
  const flags = ['--master', '--relay', '--join', `${await overWan(m1)},${await overWan(m2)}`, '--token', forSite]
  site = await bed.listener(
    'east-boss',
    flags,
    configWith({ 'app/deployed': 'deployed.sls', 'app/local': 'local.sls' }),
  )
  east1 = bed.minion('east1', [site.address], await site.token())
  await bed.minions(['west1'], [m1.address, m2.address], forWest)
  await Promise.all([m1.answering(2), m2.answering(2)])
}, 300_000)

afterAll(async () => {
  await bed.destroy()
  await Promise.all(wan.map((proxy) => proxy.close()))
})

const parsed = (stdout: string) =>
  stdout
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))

async function logged(master: ProcessHost, glob: string, since = '1h') {
  return parsed((await master.run('events', glob, '--since', since, '--no-follow', '--out=json')).stdout)
}

/** Waits for the first `count` events that match. */
async function first(count: number, master: ProcessHost, glob: string) {
  return parsed((await master.run('events', glob, '--since', '1h', '-n', String(count), '--out=json')).stdout)
}

const _stamp = expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}$/)
const hasNoted = (file: string, line: string) => until(line, () => bed.appended(file).includes(line))

test("events have Salt's shapes on every master, and a reader resumes from a cursor", async () => {
  const jid = await m1.submit('west1', 'cmd.run', 'echo hi', 'cwd=/')
  const [opened, returned] = await first(2, m2, `salt/job/${jid}/*`)
  const job = { jid, fun: 'cmd.run', user: expect.any(String), _stamp }
  const arg = ['echo hi', { __kwarg__: true, cwd: '/' }]
  expect(opened.data).toEqual({ ...job, tgt: 'west1', tgt_type: 'glob', arg, minions: ['west1'], missing: [] })
  const result = { cmd: '_return', id: 'west1', success: true, return: 'hi', retcode: 0 }
  expect(returned.data).toEqual({ ...job, ...result, fun_args: ['echo hi', { cwd: '/' }] })
  expect(await logged(m2, `salt/job/${jid}/*`, opened.cursor)).toEqual([returned])

  await east1.run('call', 'event.fire_master', '{id: west1}', 'app/claim')
  const claim = { id: 'east1', cmd: '_minion_event', pretag: null, data: { id: 'west1' }, tag: 'app/claim', _stamp }
  expect((await first(1, m2, 'app/claim'))[0].data).toEqual(claim)
  const posing = await east1.run('call', 'event.send', `salt/job/${jid}/ret/west1`)
  expect([posing.status, posing.stdout + posing.stderr]).toEqual([1, expect.stringContaining("one of muster's own")])

  const applied = await m1.submit('west1', 'state.apply', 'fires')
  const [fired] = await first(1, m1, `salt/state_result/${applied}/west1/done`)
  expect(fired.data.data.ret).toMatchObject({ __id__: 'quiet', result: true })
  expect((await first(1, m1, 'app/state'))[0].data.data).toEqual({ v: 1 })
  expect(await logged(site, '*west1*')).toEqual([])
})

test('state.event prints what follows, while another reader has stopped reading', async () => {
  const stalled = m1.begin('events', 'big/*', '--since', '1h', '-n', '12')
  stalled.process.stdout?.pause()
  writeFiles(bed.root, {
    'salt/big.sls':
      "{% for n in range(12) %}\nbig/{{ n }}: {event.send: [data: {v: {{ 'x' * 60000 }}}, show_changed: false]}{% endfor %}",
  })
  await m1.submit('west1', 'state.apply', 'big')
  await first(1, m1, 'big/11')

  const reader = m1.begin('run', 'state.event', 'app/hello', 'count=1')
  await until('state.event to print', async () => {
    await m1.run('run', 'event.send', 'app/hello', '{v: 1}')
    return reader.stdout !== ''
  })
  expect((await reader.done).stdout).toMatch(/^app\/hello\t\{"v": 1, "_stamp": "[^"]+"\}\n$/)

  stalled.process.stdout?.resume()
  const tags = (await stalled.done).stdout.match(/^big\/\d+/gm)
  expect(tags).toEqual(Array.from({ length: 12 }, (_, n) => `big/${n}`))
})

test('an event in one site fires one reaction in another, also through crashes and a partition', async () => {
  const deploy = (v: string) => east1.run('call', 'event.send', 'app/deployed', JSON.stringify({ v }))
  await deploy('{{ 6 * 7 }}: [x')
  await hasNoted('deployed', 'east1 {{ 6 * 7 }}: [x')

  // The event waits on the minion's disk while nothing else is up, and each master then goes on from its place.
  await Promise.all([m1, m2, site].map((host) => host.kill()))
  await deploy('outage')
  await east1.kill()
  await east1.start().ready()
  expect((await east1.run('why')).stdout).toMatch(/events? not yet taken/)
  await Promise.all([m1, m2].map((host) => host.start().ready()))
  await Promise.all(
    [m1, m2].map((host) => until('west1', async () => (await host.run('west1', 'test.ping')).status === 0)),
  )
  await site.start().ready()
  await hasNoted('deployed', 'east1 outage')

  for (const proxy of wan) proxy.impair({ type: 'cut' })
  await until('the site to be cut off', async () => /masters\W+east-boss$/im.test((await east1.run('why')).stdout))
  await deploy('partition')
  await east1.run('call', 'event.send', 'app/local', '{v: alone}')
  await hasNoted('local', 'east1 alone')
  expect(bed.appended('deployed')).toHaveLength(2)
  for (const proxy of wan) proxy.impair({ type: 'heal' })
  await hasNoted('deployed', 'east1 partition')

  // Each master reacts in order, so by its reaction to this it has started any second one.
  for (const master of [m1, m2]) {
    await master.run('run', 'event.send', 'app/deployed', `{id: ${master.id}, data: {v: end}}`)
    await hasNoted('deployed', `${master.id} end`)
  }
  const jobs = async () => (await logged(m1, 'salt/job/*/new')).filter(({ data }) => data.user === 'Reactor')
  await expect.poll(async () => (await jobs()).length, { timeout: 120_000 }).toBe(6)
  expect(bed.appended('deployed')).toHaveLength(5)
  await expect.poll(() => logged(m1, 'app/deployed'), { timeout: 120_000 }).toHaveLength(5)
})

test('a burst of events starts one job each, in order, through a crash', async () => {
  const started = async () =>
    (await logged(m1, 'salt/job/*/new')).flatMap(({ data }) => (data.fun === 'test.echo' ? data.arg : []))
  await m1.run('run', 'event.send', 'app/flood')
  await until('a reaction', () => /"fun":"test\.echo"/.test(m1.log()))
  await m1.kill()
  await m1.start().ready()
  await m1.run('run', 'event.send', 'app/burst', '{data: {v: last}}')
  await expect.poll(started, { timeout: 120_000 }).toContain('last')
  expect(await started()).toEqual([...Array(60).keys(), 'last'])
  await until('west1', async () => (await m1.run('west1', 'test.ping')).status === 0)
})

test('a wheel reaction accepts a key, and a runner reaction greets the minion', async () => {
  await bed.minions(['new1'], [m2.address], null)
  expect((await first(1, m1, 'app/greeted'))[0].data).toEqual({ who: 'new1', mine: {}, _stamp })
  expect((await first(1, m1, 'salt/key')).map(({ data }) => data)).toEqual([
    { result: true, act: 'accept', id: 'new1', _stamp },
  ])
  const arrivals = async () => (await logged(m1, 'salt/presence/change')).flatMap(({ data }) => data.new)
  await expect.poll(arrivals, { timeout: 120_000 }).toContain('new1')
})

test('a broken file is reported once with its cause, and stops no other reaction', async () => {
  for (const _ of [1, 2]) await m1.run('run', 'event.send', 'app/broken')
  await first(2, m1, 'app/kept')
  const { stdout } = await m1.run('status')
  for (const fault of [/a\.sls, line 2/, /b\.sls, line 1.*needs 'tgt'/, /absent\.sls.*no such file/]) {
    expect(
      m1
        .log()
        .split('\n')
        .filter((line) => fault.test(line)),
    ).toHaveLength(1)
    expect(stdout).toMatch(new RegExp(`${fault.source}.*2 times`))
  }
})

test('a loop is stopped and reported, whether it runs through a runner, a template, a script or a key', async () => {
  const stopped = (file: string) =>
    until(`${file} to be stopped`, () => new RegExp(`${file}.*a loop was stopped`).test(m1.log()))
  for (const name of ['runner', 'template']) {
    await m1.run('run', 'event.send', `loop/${name}`)
    await stopped(`loop/${name}.sls`)
    expect(await logged(m1, `loop/${name}`)).toHaveLength(9)
  }

  const send = `${process.execPath} ${MUSTER_BIN} -c ${m1.dir} call event.send loop/script command='sh ${bed.file('again')}'`
  writeFiles(bed.root, { again: send })
  await m1.submit('west1', 'cmd.run', `MUSTER_DEPTH=6 sh ${bed.file('again')}`)
  await stopped('loop/script.sls')
  expect(await logged(m1, 'loop/script')).toHaveLength(3)

  writeFiles(bed.root, { 'salt/armed.sls': FILES['salt/loop/key.sls'] })
  await m1.run('key', '-r', 'new1', '--include-accepted', '-y')
  await stopped('armed.sls')
})
