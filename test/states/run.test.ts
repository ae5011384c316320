import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { PAGE, stateReference } from '../../scripts/state-reference.ts'
import { call } from '../modules/minion.ts'
import { brief, masterless } from './masterless.ts'

const TARGETS = 'same: test.nop\nchanged: test.succeed_with_changes\nfailed: test.fail_without_changes\n'

test.each([
  ['require: [same, changed]', 'it*'],
  ['require: [same, failed]', 'it!'],
  ['require: [nowhere]', 'it!'],
  ['require: [test: "s*"]', 'it*'],
  ['require_any: [failed, same]', 'it*'],
  ['require_any: [failed]', 'it!'],
  ['onchanges: [same]', 'it'],
  ['onchanges: [same, changed]', 'it*'],
  ['onchanges: [failed, changed]', 'it!'],
  ['onchanges_any: [failed, changed]', 'it*'],
  ['onfail: [same]', 'it'],
  ['onfail: [same, failed]', 'it*'],
  ['onfail: [same], onchanges: [changed]', 'it'],
  ['onfail_all: [same, failed]', 'it'],
  ['onlyif: ["true", "false"]', 'it'],
  ['unless: ["true", "false"]', 'it*'],
  ['unless: [{fun: file.directory_exists, path: /}]', 'it'],
  ['creates: /', 'it'],
  ['check_cmd: ["false"]', 'it!'],
  ['fire_event: true', 'it*'],
  ['reload_pillar: true', 'it!'],
  ['comment: "__slot__:salt:test.echo(a)"', 'it!'],
])('%s', async (argument, expected) => {
  const results = await masterless().applyText(`${TARGETS}it: {test.succeed_with_changes: [${argument}]}`)
  expect(brief(results.slice(3))).toBe(expected)
})

test('prereq runs before a change, watch with it, and listen at the end; none runs without one', async () => {
  const runs = await masterless().thrice(`
heard: {cmd.wait: [name: "true", listen: [conf]]}
conf: {file.managed: [name: $DIR/conf, contents: x, watch_in: [cmd: reload]]}
drain: {cmd.run: [name: test ! -e $DIR/conf, prereq: [conf]]}
reload: {cmd.wait: [name: test -e $DIR/conf]}`)
  expect(runs).toEqual([
    'heard drain? conf? reload? listener_heard?',
    'heard drain* conf* reload* listener_heard*',
    'heard drain conf reload',
  ])
})

test('failhard stops the run, and the reason names the state', async () => {
  const host = masterless({ 'salt/main.sls': 'a: {test.fail_with_changes: [failhard: true]}\nb: test.nop' })
  expect(await host.run('state.apply', 'main')).toMatchObject({ retcode: 2, failure: '1 of 1 states failed: a' })
})

test('retry runs a state again until it succeeds', async () => {
  const sls = 'a: {cmd.run: [name: "echo >> $DIR/n; test $(wc -l < $DIR/n) = 3", retry: {attempts: 5, interval: 0}]}'
  const host = masterless()
  expect(brief(await host.applyText(sls))).toBe('a*')
  expect(host.read('n')).toBe('\n\n\n')
})

test('an argument that muster lacks fails its state, and a stray one gets a warning', async () => {
  const results = await masterless().applyText(`
a: {file.managed: [name: $DIR/a, attrs: i]}
b: {file.managed: [name: $DIR/b, ownr: root]}
c: file.manged
d: {cmd.run: [name: 'true', timeout: 1, ignore_timeout: true]}`)
  expect(results).toMatchObject([
    { result: false, comment: expect.stringContaining("'attrs'") },
    { result: true, warnings: [expect.stringContaining("'ownr'")] },
    { result: false, comment: expect.stringContaining("'file.managed'?") },
    { result: false, comment: expect.stringContaining("'ignore_timeout'") },
  ])
})

test('a provider fails its state, unless muster uses it anyway', async () => {
  const results = await masterless().applyText(`
a: {cmd.run: [name: 'true', provider: cmdmod]}
b: {cmd.run: [name: 'true', provider: [cmd: cmdmod, service: runit]]}
c: {file.managed: [name: $DIR/c, provider: win_file]}`)
  expect(brief(results)).toBe('a* b! c!')
  expect(results[0]?.warnings).toBeUndefined()
  expect(results[1]?.comment).toContain("provider 'runit' for service")
})

test('a second run is refused, or with queue=True waits, and each state is reported as it ends', async () => {
  const host = masterless({
    'salt/slow.sls': 'a: test.nop\nb: {cmd.run: [name: "while [ -d $DIR -a ! -e $DIR/go ]; do sleep 0.02; done"]}',
    'salt/quick.sls': 'c: test.succeed_with_changes',
  })
  let printed = ''
  const output = (text: string) => {
    printed += text
  }
  const slow = host.execute(call('state.apply', 'slow'), { output })
  await vi.waitFor(() => expect(printed).toMatch(/^ok +test.nop a\n$/), 10_000)
  expect(await host.failure('state.apply', 'quick')).toContain('A state run is in progress')
  const queued = host.execute(call('state.apply', 'quick', 'queue=True'), { output })
  await vi.waitFor(() => expect(printed).toContain('waiting for it'), 10_000)
  host.write({ go: '' })
  expect([(await slow).failure, (await queued).failure]).toEqual([null, null])
  expect(printed).toMatch(/changed +cmd.run b\nchanged +test.succeed_with_changes c\n$/)
  expect(await host.value('state.running')).toEqual([])
})

test('the turn of a run that died is taken over', async () => {
  const host = masterless({ 'data/state-run.lock': `${process.pid} 1` })
  expect(brief(await host.applyText('a: test.nop'))).toBe('a')
})

test('a cancelled run starts no further state', async () => {
  const host = masterless({ 'salt/main.sls': 'a: test.nop\n$DIR/late: file.touch' })
  const stop = new AbortController()
  const { failure } = await host.execute(call('state.apply', 'main'), {
    signal: stop.signal,
    output: () => stop.abort(),
  })
  expect(failure).toBe('it was stopped after 1 states')
  expect(existsSync(join(host.dir, 'late'))).toBe(false)
})

test('state.disable and minion_blackout keep states from running', async () => {
  const host = masterless({ 'salt/top.sls': "base: {'*': [main]}", 'salt/main.sls': 'a: test.nop' })
  await host.value('state.disable', 'highstate,test.*')
  expect(await host.failure('state.highstate')).toContain('highstate is disabled')
  expect(brief(await host.results('main'))).toBe('a!')
  await host.value('state.enable', 'highstate,test.*')
  expect(brief(await host.results())).toBe('a')
  host.write({ 'pillar/top.sls': "base: {'*': [dark]}", 'pillar/dark.sls': 'minion_blackout: true' })
  expect(await host.failure('state.highstate')).toContain('blackout')
})

test('state.sls_id runs one ID with its requisites, and state.single needs no file', async () => {
  const host = masterless({ 'salt/main.sls': 'a: test.nop\nb: test.nop\nc: {test.nop: [require: [a]]}' })
  expect(Object.keys((await host.value('state.sls_id', 'c', 'main')) ?? {})).toEqual([
    'test_|-a_|-a_|-nop',
    'test_|-c_|-c_|-nop',
  ])
  await host.value('state.single', 'file.managed', join(host.dir, 'one'), 'contents=hi')
  expect(host.read('one')).toBe('hi\n')
})

test("sys.state_doc gives a parameter's type and its help", async () => {
  const { value } = await masterless().run('sys.state_doc', 'user.present')
  expect(value).toEqual({ 'user.present': expect.stringContaining('unique: True or False. False allows a uid') })
})

test('docs/state-reference.md is current (npm run docs:states)', async () => {
  expect(readFileSync(PAGE, 'utf8')).toBe(await stateReference())
})
