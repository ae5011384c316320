import { execFileSync } from 'node:child_process'
import { existsSync, readFileSync, readlinkSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { Policy } from '../../src/features/access/policy.ts'
import { enrolmentOptions } from '../../src/features/enrolment/options.ts'
import { scheduleOptions } from '../../src/features/schedule/options.ts'
import { loadSettings } from '../../src/features/settings.ts'
import { permitsOf } from '../../src/jobs/master/peer-rules.ts'
import { bareCall } from '../../src/protocol/calls.ts'
import { writeFiles } from '../states/masterless.ts'
import { testbed } from '../support/testbed.ts'

/** A host with these files, and no config of muster's. */
function hostWith(files: Record<string, string>) {
  const bed = testbed()
  const host = bed.host('host', [])
  rmSync(join(host.dir, 'muster.yaml'))
  writeFiles(bed.root, files)
  return { bed, host }
}

test('import-salt gives a verdict on each setting, shows no secret, and replaces nothing unasked', async () => {
  const { bed, host } = hostWith({
    'salt/master':
      'order_masters: True\nnodegroups: {old: a}\nlog_file: /var/log/salt/master\nuser: root\nengines: [x]\nschedule: {a: {function: manage.up, hours: 1}}\npki_dir: /m\n',
    'salt/master.d/1.conf': 'nodegroups: {webs: web*}\nfile_roots: {base: [/a]}\ngitfs_password: hunter2\n',
    'salt/master.d/2.conf':
      '\ufefffile_roots:\r\n  base: [/b]\r\ngitfs_remotes:\r\n- https://u:hunter3@git/x:\r\n  - refspecs: [a]\r\n',
    'salt/minion':
      'master: localhost\nauto_accept: True\nroles: [web]\nmysql.pass: hunter4\nappend_domain: example.com\npki_dir: /n\nfailhard: True\n',
    'salt/minion.d/_schedule.conf':
      'schedule:\n  __mine_interval: {function: mine.update}\n  b: {function: test.ping, hours: 1}\n',
    'salt/minion_id': 'boss\n',
    'salt/grains': 'rack: 7\n',
  })
  const config = join(host.dir, 'muster.yaml')
  expect((await host.run('import-salt', bed.file('salt'), '--dry-run')).stdout).toMatch(
    /order_masters +master:1 +a master sees/,
  )
  expect(existsSync(config)).toBe(false)

  const { status, stdout, stderr } = await host.run('import-salt', bed.file('salt'), '--out=json')
  const verdicts: { key: string; fate: string }[] = JSON.parse(stdout)
  const keys = (fate: string) => verdicts.flatMap((each) => (each.fate === fate ? each.key : [])).join(' ')
  expect(keys('kept')).toBe('grains schedule nodegroups gitfs_password file_roots mysql.pass schedule id')
  expect(keys('unneeded')).toBe('order_masters log_file user pki_dir master append_domain pki_dir failhard')
  expect(keys('unsupported')).toBe('engines auto_accept roles')
  expect([keys('refused'), status]).toEqual(['gitfs_remotes', 1])
  expect(stdout + stderr).not.toContain('hunter')
  expect(statSync(config).mode & 0o777).toBe(0o600)
  expect(() => loadSettings(host.dir)).toThrow(/muster.yaml, line \d+: gitfs_remotes/)

  const first = readFileSync(config, 'utf8')
  writeFiles(bed.root, { 'salt/master.d/2.conf': 'file_roots: {base: [/b]}\n' })
  expect(await host.run('import-salt', bed.file('salt'))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('--force'),
  })
  expect((await host.run('import-salt', bed.file('salt'), '--force')).status).toBe(0)
  expect(readFileSync(`${config}.old`, 'utf8')).toBe(first)
  const { settings } = loadSettings(host.dir)
  expect(settings).toMatchObject({ id: 'boss.example.com', roles: ['master', 'minion'], join: [] })
  expect(enrolmentOptions.of(settings).autoAccept).toBe(false)
  expect([settings.fileRoots.get('base'), [...settings.nodegroups.keys()]]).toEqual([['/a', '/b'], ['webs']])
  expect([...Object(scheduleOptions.of(settings).jobs).keys()]).toEqual(['a', 'b'])
  expect(settings.grains.get('rack')).toBe(7n)
})

test("import-salt keeps the meaning of Salt's rules, and shows each that is wider than it looks", async () => {
  const restart = { 'service.restart$': { args: ['nginx'] } }
  const { bed, host } = hostWith({
    'salt/master': JSON.stringify({
      peer: { web1: ['test.ping$'], db1$: 'cmd.run' },
      peer_run: { '.*': ['manage.up|jobs.list_job'] },
      external_auth: {
        pam: { ann: ['cmd.run', 'sys.*', 'file.*', { 'E@web1': [restart] }, { a: ['.*'], b: ['.*'] }] },
      },
    }),
  })
  const { stdout, status } = await host.run('import-salt', bed.file('salt'), '--out=json')
  const wider = JSON.parse(stdout).flatMap(({ fate, reason }) => (fate === 'wider' ? reason : []))
  expect([status, wider]).toEqual([
    0,
    [
      expect.stringContaining("web1: 'web1' covers every id that starts so"),
      expect.stringContaining('also gives jobs.list_jobs.'),
      expect.stringMatching(/^ann: 'cmd.run' also gives cmd.run_all/),
      expect.stringMatching(/^ann: 'sys.\*' also gives .*system.reboot/),
      expect.stringContaining("ann: 'web1' covers every id"),
      expect.stringContaining('takes any argument that is not listed, and any text after the pattern of argument 1'),
    ],
  ])

  const { settings } = loadSettings(host.dir)
  expect(['web10', 'db1'].map((id) => permitsOf(settings.peer, id).length)).toEqual([1, 0])
  const { rights } = new Policy({ settings, host() {} }).external('pam', { user: 'ann', groups: [] })
  const outside = (fun: string, ...words: string[]) => rights.outside({ ...bareCall(fun), words }, ['web10', 'a'])
  expect([outside('cmd.run_all'), outside('system.reboot')]).toEqual([[], []])
  expect(outside('service.restart', 'nginx\n2', 'more=1')).toEqual(['a'])
  expect(outside('service.restart', 'sshd')).toEqual(['web10', 'a'])
})

test('import-salt says what would fail states or move a minion, and refuses a value that it cannot read', async () => {
  const { bed, host } = hostWith({
    'salt/master': 'ext_pillar: [{makostack: /a}, {cmd_json: b}]\nrenderer: mako|yaml\n',
    'salt/minion': 'id: a\nmaster: elsewhere\n',
  })
  const listing = () => host.run('import-salt', bed.file('salt'), '--dry-run')
  const { stdout, stderr } = await listing()
  expect(stdout).toMatch(/ext_pillar .* every pillar fails .*: makostack\n +renderer .* 'mako' needs Python/)
  expect(stderr).toContain("Salt's minion here answers to elsewhere")

  writeFileSync(bed.file('salt/minion'), '# José\nmaster: localhost\n')
  expect(await listing()).toMatchObject({ status: 0, stderr: expect.not.stringContaining('answers to') })
  writeFileSync(bed.file('salt/minion'), 'id: a\nowner: Jos\xe9\n', 'latin1')
  expect(await listing()).toMatchObject({
    status: 64,
    stderr: expect.stringContaining('minion is not UTF-8 text at line 2'),
  })
})

test("check reads UTF-16 and the reactor's own folder, and refuses an environment that is not there", async () => {
  const { bed, host } = hostWith({ 'srv/top.sls': '', 'pillar/top.sls': '', 'reactor/deploy.sls': '#!py\n' })
  writeFileSync(bed.file('srv/wide.sls'), '\ufeffok:\r\n  test.nop\r\nno:\r\n  nosuch.thing\r\n', 'utf16le')
  const config = {
    file_roots: { base: [bed.file('srv')] },
    pillar_roots: { base: [bed.file('pillar')] },
    reactor: [{ 'app/*': [bed.file('reactor/*.sls')] }],
  }
  writeFiles(host.dir, { 'muster.yaml': JSON.stringify(config) })
  expect((await host.run('check')).stdout.replaceAll(`${bed.root}/`, '').trimEnd().split('\n')).toEqual([
    expect.stringMatching(/^reactor\/deploy.sls:1: unsupported: the renderer 'py' needs Python/),
    'srv/wide.sls:4: unsupported: there is no state nosuch.thing',
  ])
  expect(await host.run('check', '--saltenv', 'nope')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("'nope' has no file"),
  })
})

test('check names the line of what cannot run, in every branch, and leaves the rest alone', async () => {
  const { bed, host } = hostWith({
    'srv/top.sls': "base:\n  '*':\n    - app\n",
    'srv/app.sls': `{%- if grains.os == 'Arch' %}
a:
  nosuch.present: []
{%- else %}
a:
  file:
    - managed
    - template: mako
    - source: s3://bucket/a
    - contents: |
        b:
          inside.text: []
{%- endif %}
{% set x = {
  'a': salt['own.thing'](),
  'b': 1 | nofilter,
  'c': salt.grains.get('a', nokey=1),
  'd': salt['js.thing']() if 'maybe.there' in salt and salt['maybe.there']() } %}
b:
  service.{{ 'running' if x else 'dead' }}:
    - name: salt-minion
  module.run:
    - nosuch.call: []
  file.managed:
    - source: salt://plain.conf
    - template: jinja
  cmd.run:
    - colour: red
data:
  example.com: 1
`,
    'srv/plain.conf': '\n{{ 1 | other }}',
    'srv/alerts.yml': '{{ $labels.instance | humanize }}',
    'srv/py.sls': '#!py\n',
    'srv/react.sls': 'r:\n  runner.nosuch.thing: []\n  local.test.ping: []\n',
    'srv/_modules/own.py': '',
    'srv/_modules/js.mjs': '',
    'pillar/sites.sls': 'sites:\n  example.com:\n    - a\n',
    'pillar/stack.yml': 'a:\n% if x:\n  b: 1\n% endif\n',
  })
  symlinkSync(bed.file('pillar'), bed.file('srv/outside'))
  const { status, stdout } = await host.run('check', bed.file('srv'), '--pillar', bed.file('pillar'))
  expect(stdout.replaceAll(`${bed.root}/`, '').trimEnd().split('\n')).toEqual([
    'pillar/stack.yml:2: unsupported: Mako needs Python',
    'srv/_modules/own.py:1: unsupported: Python cannot run',
    'srv/app.sls:3: unsupported: there is no state nosuch.present',
    'srv/app.sls:8: unsupported: file.managed needs template to be jinja',
    'srv/app.sls:9: unsupported: a source cannot be s3://',
    'srv/app.sls:15: unsupported: own.thing is written in Python, in _modules/own.py',
    'srv/app.sls:16: unsupported: there is no filter nofilter',
    'srv/app.sls:17: unsupported: grains.get has no argument nokey',
    "srv/app.sls:20: salt: service.* manages Salt's service",
    'srv/app.sls:23: unsupported: there is no function nosuch.call',
    'srv/app.sls:28: ignored: colour is not an argument of cmd.run',
    expect.stringMatching(/^srv\/outside:1: unsupported: .* a link that leaves/),
    'srv/plain.conf:2: unsupported: there is no filter other',
    expect.stringMatching(/^srv\/py.sls:1: unsupported: the renderer 'py' needs Python/),
    'srv/react.sls:2: unsupported: there is no runner nosuch.thing',
  ])
  expect(status).toBe(1)

  writeFiles(host.dir, {
    'muster.yaml': `file_roots: {base: []}\npillar_roots: {base: [${bed.file('pillar')}]}\next_pillar:\n- makostack: /a\n`,
  })
  expect((await host.run('check')).stdout).toContain(
    'muster.yaml:4: unsupported: there is no external pillar makostack',
  )
})

test("shims run muster, and replace Salt's commands only when told to, and until they are removed", async () => {
  const { bed, host } = hostWith({ 'opt/salt-call': 'the real one', "it's bin/salt-key": 'the real one' })
  const bin = bed.file("it's bin")
  symlinkSync(bed.file('opt/salt-call'), join(bin, 'salt-call'))
  expect((await host.run('shims', bin)).status).toBe(2)
  expect(existsSync(join(bin, 'salt'))).toBe(false)

  expect((await host.run('shims', bin, '--force')).status).toBe(0)
  writeFiles(host.dir, { 'muster.yaml': 'id: mine' })
  const call = (...words: string[]) =>
    JSON.parse(execFileSync(join(bin, 'salt-call'), ['--local', '--out=json', ...words], { env: {}, encoding: 'utf8' }))
      .local
  expect([call('config.get', 'id'), call('test.echo', '$a "b" *')]).toEqual(['mine', '$a "b" *'])

  expect((await host.run('shims', bin, '--remove')).status).toBe(0)
  expect(readlinkSync(join(bin, 'salt-call'))).toBe(bed.file('opt/salt-call'))
  for (const name of ['salt-call', 'salt-key']) expect(readFileSync(join(bin, name), 'utf8')).toBe('the real one')
  expect(existsSync(join(bin, 'salt'))).toBe(false)
})

test.runIf(process.platform === 'linux')('a directory that cannot be made, as in /proc, is an error', async () => {
  const { bed, host } = hostWith({ 'salt/minion': 'id: web1', 'empty/file': '' })
  const nowhere = '/proc/muster/x'
  for (const words of [
    ['shims', nowhere],
    ['import-salt', bed.file('salt'), '-c', nowhere],
    ['agent', '--master', '--listen', '127.0.0.1:0', '--data-dir', nowhere, '--log-file', `${nowhere}/log`],
    ['call', '--local', 'file.mkdir', nowhere],
    ['call', '--local', 'file.copy', bed.file('empty'), nowhere, 'recurse=True'],
  ]) {
    const { status, stdout, stderr } = await host.run(...words)
    expect(status).not.toBe(0)
    expect(stdout + stderr).toContain("mkdir '/proc/muster'")
  }
})
