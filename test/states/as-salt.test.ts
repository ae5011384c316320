// Where muster would otherwise give another result than Salt, and say nothing.
import { spawnSync } from 'node:child_process'
import { chmodSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { serverIdGrain } from '../../src/modules/grains/derived.ts'
import { gateways, kernelParams } from '../../src/modules/grains/linux.ts'
import { brief, masterless } from './masterless.ts'

const showing = (template: string) => `a:\n  test.show_notification:\n    - text: |-\n        ${template}`

test('a failed prereq holds its target back, and what requires that, but is no change', async () => {
  const results = await masterless().applyText(`
target: test.succeed_with_changes
first: {test.fail_with_changes: [prereq: [target]]}
changed: {test.succeed_with_changes: [onchanges: [target]]}
needs: {test.succeed_with_changes: [require: [target]]}`)
  expect(brief(results)).toBe('first! target? changed needs!')
  expect(results.slice(1, 3)).toMatchObject([{ changes: {} }, { __state_ran__: false }])
})

test('a prereq predicts what has to wait for it, however far off', async () => {
  const results = await masterless().applyText(`
first: {test.succeed_with_changes: [prereq: [same, changed]]}
same: test.nop
between: {test.nop: [require: [same]]}
changed: {test.succeed_with_changes: [require: [between]]}`)
  expect(brief(results)).toBe('first* same between changed*')
})

test('states with parallel run beside each other, and what requires them waits', async () => {
  const results = await masterless().applyText(`
a: {cmd.run: [name: "until [ -e $DIR/b -o ! -d $DIR ]; do sleep 0.02; done; touch $DIR/a", parallel: true]}
b: {cmd.run: [name: touch $DIR/b, parallel: true]}
c: {cmd.run: [name: test -e $DIR/a, require: [a, b]]}
d: {cmd.run: [name: "false", parallel: true]}`)
  expect(brief(results)).toMatch(/^(a\* b\*|b\* a\*) c\* d!$/)
})

test('a state that was not called for does not make up for a failure in require_any', async () => {
  const results = await masterless().applyText(`
same: test.nop
bad: test.fail_without_changes
idle: {test.nop: [onchanges: [same]]}
it: {test.nop: [require_any: [bad, idle]]}`)
  expect(brief(results)).toBe('same bad! idle it!')
})

test('a reaction has a run number of its own, and a missing listener is a failure once there is a change', async () => {
  const results = await masterless().applyText(`
a: {test.succeed_with_changes: [watch_in: [test: b], listen_in: [service: gone]]}
b: {test.nop: [listen_in: [service: gone], unless: "false"]}
c: {test.nop: [listen_in: [service: gone]]}`)
  expect(brief(results)).toBe('a* b* c a! b!')
  expect(results.slice(0, 3)).toMatchObject([{ __run_num__: 0 }, { __run_num__: 2 }, { __run_num__: 3 }])
})

test.each([
  ['onlyif: [{fun: test.retcode}]', 'it'],
  ['onlyif: [{fun: test.retcode, code: 0}]', 'it*'],
  ['unless: [{fun: test.retcode}]', 'it*'],
  ['unless: [{fun: cmd.run, cmd: "echo words; exit 1"}]', 'it*'],
  ['unless: [{}]', 'it*'],
  ['unless: [{name: a}]', 'it!'],
])('a function counts by its retcode too: %s', async (check, expected) => {
  expect(brief(await masterless().applyText(`it: {test.succeed_with_changes: [${check}]}`))).toBe(expected)
})

test('a requisite that is one mapping stops the run', async () => {
  const sls = 'a: test.nop\nb: {test.nop: [prereq: {test: a}]}'
  await expect(masterless().applyText(sls)).rejects.toThrow(/prereq .* 'b' .* 'main' .* list/)
})

test('states come from a text or a file of the host, and only the file can include', async () => {
  const host = masterless({ 'own.sls': 'include: [main]\nb: test.nop', 'salt/main.sls': 'a: test.nop' })
  expect(await host.value('state.template_str', '{{ grains.id }}: test.nop')).toMatchObject({
    'test_|-web1_|-web1_|-nop': { result: true, __sls__: null },
  })
  expect(await host.failure('state.template_str', 'include: [main]')).toContain("'include'")
  expect(Object.keys((await host.value('state.template', join(host.dir, 'own'))) ?? {})).toHaveLength(2)
  expect(await host.failure('state.template', join(host.dir, 'gone'))).toContain('There is no')
  expect([
    await host.value('state.id_exists', 'a', 'main'),
    await host.value('state.id_exists', 'a,b', 'main'),
  ]).toEqual([true, false])
})

test("defaults.get reads a folder's YAML before its JSON", async () => {
  const host = masterless({
    'salt/a/defaults.yaml': 'x: {y: 1}',
    'salt/a/defaults.json': '{"z": 2}',
    'salt/b/defaults.json': '{"z": 2}',
  })
  const found = await Promise.all(['a:x:y', 'a:z', 'b', 'c:z'].map((key) => host.value('defaults.get', key)))
  expect(found).toEqual([1, '', { z: 2 }, ''])
})

test("quotes around a function or an environment are dropped, as by Salt's command line", async () => {
  const host = masterless({ 'dev/main.sls': 'a: test.nop' })
  expect(brief(await host.results('main', 'saltenv="dev"'))).toBe('a')
  expect(await host.run('state.single', 'fun="test.nop"', 'name=a')).toMatchObject({ failure: null })
})

test('get_uid gives an id or None', async () => {
  const [result] = await masterless().applyText(showing("{{ 'root' | get_uid }} {{ 'no-such-user' | get_uid }}"))
  expect(result?.comment).toBe('0 None')
})

test('filters look at the files of the host', async () => {
  const host = masterless({ 'd/empty': '', 'd/sub/text': 'words\n' })
  writeFileSync(join(host.dir, 'd/binary'), Buffer.from([1, 0, 255]))
  symlinkSync('..', join(host.dir, 'd/sub/loop'))
  const each = "{% for f in ['empty', 'sub/text', 'binary', 'gone'] %}{% set p = '$DIR/d/' ~ f %}"
  const tests = '{{ p | is_empty | int }}{{ p | is_text_file | int }}{{ p | is_bin_file | int }} {% endfor %}'
  const [result] = await host.applyText(showing(`${each}${tests}{{ '$DIR/d' | list_files | length }}`))
  expect(result?.comment).toBe('110 010 001 000 6')
})

test.each(["grains.get('fqdns', [])", "'gpus' in grains", "salt['grains.get']('locale_info:timezone')"])(
  'a grain that muster lacks does not pass for an absent one: %s',
  (expression) => expect(masterless().applyText(showing(`{{ ${expression} }}`))).rejects.toThrow("lacks Salt's grain"),
)

test('a lacking grain can be set', async () => {
  const [result] = await masterless({}, { grains: { master: 'm1' } }).applyText(showing("{{ grains.get('master') }}"))
  expect(result?.comment).toBe('m1')
})

test("the kernel's command line and routes are read as Salt reports them", () => {
  expect(kernelParams('ro root=UUID=1 a="b c"')).toEqual([
    ['ro', null],
    ['root', null],
    ['a', 'b c'],
  ])
  const none = '0'.repeat(32)
  const route6 = (via: string, device: string) =>
    `${none} 00 ${none} 00 ${via} 00000400 00000001 00000000 00000003 ${device}`
  const route4 = 'eth0\t00000000\t0102A8C0\t0003\t0\t0\t100\t00000000\t0\t0\t0'
  expect(gateways(route4, route6(none, '    lo'))).toEqual({ ip_gw: true, ip4_gw: '192.168.2.1', ip6_gw: false })
  expect(gateways('', route6(`fe80${'1'.padStart(28, '0')}`, '  eth0'))).toEqual({
    ip_gw: true,
    ip4_gw: false,
    ip6_gw: 'fe80::1',
  })
})

test.each([{ state_auto_order: false }, { disabled_requisites: ['watch'] }, { pillar_opts: true }])(
  'no state runs under the setting %j',
  (config) => expect(masterless({}, config).applyText('a: test.nop')).rejects.toThrow(Object.keys(config)[0]),
)

test('an __env__ root is refused', () => {
  expect(() => masterless({}, { pillar_roots: { __env__: ['/srv/pillar'] } })).toThrow('no __env__ root')
})

test('pillar= is refused for a key that a stack reads, and for no other', async () => {
  const host = masterless(
    { 'stack/main.cfg': 'a.yml', 'stack/a.yml': "size: {{ pillar.get('tier', 'small') }}" },
    { ext_pillar: [{ stack: 'stack/main.cfg' }] },
  )
  await expect(host.applyText('a: test.nop', 'pillar={tier: big}')).rejects.toThrow("stack reads 'tier'")
  expect(await host.value('pillar.items', 'pillar={other: 1}')).toEqual({ size: 'small', other: 1 })
})

test('a folder with a link out of the roots is not copied without it', async () => {
  const host = masterless({ 'salt/app/a': 'a', outside: 'b' })
  symlinkSync(join(host.dir, 'outside'), join(host.dir, 'salt/app/b'))
  mkdirSync(join(host.dir, 'copy'))
  expect(await host.applyText('$DIR/copy: {file.recurse: [source: "salt://app"]}')).toMatchObject([
    { result: false, comment: expect.stringContaining("'app/b' is a link that leaves") },
  ])
})

test('a copy of an ordered dict keeps its order in YAML', async () => {
  const host = masterless({ 'pillar/top.sls': "base: {'*': [p]}", 'pillar/p.sls': 'd: {b: 1, a: 2}' })
  const copies = "[pillar.d.copy(), salt['defaults.deepcopy'](pillar.d), salt['slsutil.merge'](pillar.d, {})]"
  const [result] = await host.applyText(showing(`{{ ${copies} | yaml }}`))
  expect(result?.comment).toBe('[{b: 1, a: 2}, {b: 1, a: 2}, {b: 1, a: 2}]')
})

test.each([
  ['include: [conf.*]', 'conf/b.sls'],
  ['include: [linked.*]', 'linked/'],
  ['include: ["*.c"]', 'linked/'],
  [showing("{{ salt['cp.list_master'](prefix='linked/') }}"), 'linked/'],
  [showing("{{ salt['cp.list_states']() }}"), 'conf/b.sls'],
  ['$DIR/copy: {file.recurse: [source: "salt://"]}', 'conf/b.sls'],
])('%j does not go on without a link out of the roots', async (sls, link) => {
  const host = masterless({ 'salt/conf/a.sls': 'a: test.nop', 'salt/own/d.sls': 'd: test.nop', 'far/c.sls': '' })
  symlinkSync(join(host.dir, 'far/c.sls'), join(host.dir, 'salt/conf/b.sls'))
  symlinkSync(join(host.dir, 'far'), join(host.dir, 'salt/linked'))
  const said = await host.applyText(sls).then(([result]) => result?.comment, String)
  expect(said).toContain(`'${link}' is a link that leaves the roots`)
  expect(brief(await host.applyText('include: [own.*, conf.a*]'))).toBe('d a')
})

test('aggregate fails a package state, and means nothing elsewhere', async () => {
  const sls = 'a: {pkg.installed: [aggregate: true]}\nb: {test.nop: [aggregate: true]}'
  const results = await masterless().applyText(sls, 'test=True')
  expect(results).toMatchObject([{ result: false, comment: expect.stringContaining("'aggregate'") }, { result: true }])
})

test.each(['state_aggregate', 'state_top_saltenv', 'master_tops', 'backup_mode', 'pillar_raise_on_missing'])(
  'no state runs under the setting %s',
  (key) => expect(masterless({}, { [key]: 'x' }).applyText('a: test.nop')).rejects.toThrow(`the setting ${key}`),
)

test.skipIf(spawnSync('sh', ['-c', 'command -v salt-call']).status === 0)(
  'a check that runs a salt-call that is not there fails its state',
  async () => {
    const sls = 'a: {test.nop: [onlyif: salt-call test.ping]}\nb: {test.nop: [onlyif: echo salt-call is gone]}'
    const results = await masterless().applyText(sls)
    expect(results).toMatchObject([
      { result: false, comment: expect.stringContaining('muster shims') },
      { result: true },
    ])
  },
)

test('server_id is left to the config on SUSE, whose Salt has another', () => {
  expect([serverIdGrain('web1', 'Debian').size, serverIdGrain('web1', 'Suse').size]).toEqual([1, 0])
})

test('the systemd grain is there wherever its programs are', async () => {
  const host = masterless({ 'bin/systemctl': '#!/bin/sh\necho "systemd 999 (x)"; echo +PAM', 'bin/localectl': '' })
  for (const name of ['systemctl', 'localectl']) chmodSync(join(host.dir, 'bin', name), 0o755)
  vi.stubEnv('PATH', join(host.dir, 'bin'))
  onTestFinished(() => void vi.unstubAllEnvs())
  expect(await host.value('grains.get', 'systemd')).toEqual({ version: '999', features: '+PAM' })
})

test('cp.is_cached follows keep_source', async () => {
  const host = masterless({ 'salt/a': 'text' })
  const cachedAfter = async (keep: boolean) => {
    await host.applyText(`$DIR/a: {file.managed: [source: "salt://a", keep_source: ${keep}]}`)
    return host.value('cp.is_cached', 'salt://a')
  }
  expect(readFileSync(await cachedAfter(true), 'utf8')).toBe('text')
  expect([await cachedAfter(false), host.read('salt/a')]).toEqual(['', 'text'])
})
