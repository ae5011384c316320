// Which changes of grains choose pillar, and which a master's job has ordered.
import { randomBytes } from 'node:crypto'
import { expect, test } from 'vitest'
import { SILENT } from '../../../scripts/simnet/crowd.ts'
import { catalog } from '../../../src/features/list.ts'
import { PillarCompiler } from '../../../src/features/pillar/compiler.ts'
import { changesBetween, withChanges } from '../../../src/features/pillar/held-grains/changes.ts'
import { ordersOf } from '../../../src/features/pillar/held-grains/orders.ts'
import { Trial } from '../../../src/features/pillar/held-grains/trial.ts'
import { loadSettings } from '../../../src/features/settings.ts'
import { localFiles } from '../../../src/sources/local-files.ts'
import { toDict, toValue } from '../../../src/value/value.ts'
import { writeFiles } from '../../states/masterless.ts'
import { testbed } from '../../support/testbed.ts'

const FIRST = {
  id: 'web1',
  role: 'web',
  roles: ['web'],
  rack: 1,
  kernelrelease: '6.1.0-18-amd64',
  mem_total: 2048,
  ipv4: ['10.0.2.5', '127.0.0.1'],
  ip4_interfaces: { eth0: ['10.0.2.5'] },
}

/** The names of the grains that are held, and the pillar that is given. */
async function trial(files: Record<string, string>, claims: object, config = '') {
  const { root } = testbed()
  writeFiles(root, {
    'muster.yaml': `roles: [master]\npillar_roots: {base: [.]}\nnodegroups: {dbs: 'G@role:db'}\n${config}`,
    'top.sls': "base: {'*': [own]}",
    'own.sls': '',
    'web.sls': 'secret: web-secret',
    'db.sls': 'secret: db-secret',
    ...files,
  })
  const { settings } = loadSettings(root)
  const compiler = new PillarCompiler(catalog, settings, SILENT)
  const accepted = toDict(FIRST)
  const changes = changesBetween(accepted, toDict({ ...FIRST, ...claims }))
  const attempt = (some) =>
    compiler
      .compile(
        { id: 'web1', grains: withChanges(accepted, some), pillarenv: null },
        localFiles(settings, SILENT),
        new AbortController().signal,
      )
      .catch((error) => error)
  const { outcome, held } = await new Trial(accepted, attempt, randomBytes).run(changes, await attempt(changes))
  return { held: held?.map(({ name }) => name), pillar: outcome }
}

const own = (text: string) => ({ 'own.sls': text })
const top = (targets: string) => ({ 'top.sls': `base:\n  ${targets}` })
const DB = { role: 'db' }
const REBOOTED = {
  kernelrelease: '6.12.9+bpo-amd64',
  mem_total: 16_000,
  ipv4: ['10.0.2.10', '127.0.0.1', '172.17.0.1'],
  ip4_interfaces: { eth0: ['10.0.2.10'], docker0: ['172.17.0.1'] },
}

test.each([
  [top("{'G@role:web': [web], 'G@role:db': [db]}"), DB],
  [top("{'web* and not G@role:web': [db]}"), DB],
  [top('{dbs: [match: nodegroup, db]}'), DB],
  [top("{'S@10.0.3.0/24': [db]}"), { ipv4: ['10.0.3.5'] }],
  [top("'*': [{{ grains.role }}]"), DB],
  [own("secret: {{ 'db-secret' if grains.role == 'db' else 'web-secret' }}"), DB],
  [own("secret: {{ 'db-secret' if grains.role.startswith('db') else 'web-secret' }}"), DB],
  [own("secret: {{ {1: 'rack-1-key', 2: 'rack-2-key', 3: 'rack-3-key'}.get(grains.rack) }}"), { rack: 2 }],
  [own("secret: {{ salt['grains.filter_by']({'web': 1111, 'db': 2222}, grain='role') }}"), DB],
  [own('include: {{ grains.roles | json }}'), { roles: ['web', 'db'] }],
  [own("{% if 'db' in grains.roles %}secret: hunter2{% endif %}"), { roles: ['db', 'secret', 'hunter2'] }],
  [own("groups: [{% if grains.role == 'db' %}db{% endif %}]"), DB],
  [own("admin: {{ grains.get('admin', False) }}"), { admin: true }],
  [own("key: {{ 'key-2' if grains.mem_total > 4096 else 'key-1' }}"), { mem_total: 8192 }],
])('%j holds %j', async (files, claims) => {
  const [{ held, pillar }, before] = await Promise.all([trial(files, { ...REBOOTED, ...claims }), trial(files, {})])
  expect(held).toEqual(Object.keys(claims))
  expect(pillar).toEqual(before.pillar)
})

test("a stack's path holds a grain", async () => {
  const stack = { 'stack.cfg': '{{ __grains__.role }}.sls' }
  expect(await trial(stack, DB, 'ext_pillar: [stack: stack.cfg]')).toEqual({
    held: ['role'],
    pillar: toDict({ secret: 'web-secret' }),
  })
})

test('grains that a pillar only shows, or does sums with, are never stale, also beside one that is held', async () => {
  const files = {
    ...top("{'S@10.0.2.0/24': [own], 'G@role:db': [db]}"),
    ...own(`
motd: Linux {{ grains.kernelrelease }} on port 12
series: "{{ grains.kernelrelease.split('-')[0] }}"
listen: {{ grains.ipv4[0] }}:80
urls: [{% for ip in grains.ipv4 %}"http://{{ ip }}/", {% endfor %}]
interfaces: {{ grains.ip4_interfaces | json }}
heap: -Xmx{{ grains.mem_total // 2 }}m
buffers: {{ grains.mem_total // 4 }}
room: {{ grains.get('room', 'unknown') }}
`),
  }
  expect(await trial(files, { ...REBOOTED, ...DB, room: 'B 12' })).toEqual({
    held: ['role'],
    pillar: toDict({
      motd: 'Linux 6.12.9+bpo-amd64 on port 12',
      series: '6.12.9+bpo',
      listen: '10.0.2.10:80',
      urls: REBOOTED.ipv4.map((ip) => `http://${ip}/`),
      interfaces: REBOOTED.ip4_interfaces,
      heap: '-Xmx8000m',
      buffers: 4000,
      room: 'B 12',
    }),
  })
})

test('a value that differs at each compiling holds nothing, and gives nothing away', async () => {
  const files = own(
    "stamp: a{{ 'hush' if grains.role == 'db' }}-{{ salt['cmd.run']('echo $$') }}\nk: {{ grains.kernelrelease }}",
  )
  const { held, pillar } = await trial(files, { ...REBOOTED, ...DB })
  expect([held, pillar.get('k'), pillar.get('stamp')]).toEqual([
    [],
    REBOOTED.kernelrelease,
    expect.stringMatching(/^a-\d+$/),
  ])
})

const FILE = '/etc/muster/grains'
const shell = (cmd: string) => ['cmd.run', { cmd }] as const

test.each([
  ['grains.setval', { key: 'role', val: 'db' }, 'db', true],
  ['grains.setval', { key: 'role', val: 'cache' }, 'db', false],
  ['grains.setval', { key: 'tier', val: 'db' }, 'db', false],
  ['grains.append', { key: 'role', val: 'db' }, ['web', 'db'], true],
  ['grains.append', { key: 'role', val: 'db' }, ['web', 'db', 'vault'], false],
  ['grains.delkey', { key: 'role' }, undefined, true],
  ['file.managed', { name: FILE, content: 'role: db' }, 'db', true],
  ['file.managed', { name: FILE, content: 'role: web\ntier: db' }, 'db', false],
  ['file.managed', { name: '/etc/motd', content: 'role: db' }, 'db', false],
  ['file.managed', { name: '/etc/muster/muster.d/a.conf', content: 'grains: {role: db}' }, 'db', true],
  ['file.append', { path: FILE, lines: ['role: db'] }, 'db', true],
  ['file.replace', { path: FILE, pattern: '^role:.*', repl: 'role: db' }, 'db', true],
  ['module.run', { 'grains.setval': [{ key: 'role' }, { val: 'db' }] }, 'db', true],
  [...shell(`echo 'role: db' >> ${FILE} && systemctl reload muster`), 'db', true],
  [...shell(`printf 'role:\\n  - web\\n  - db\\n' > ${FILE}`), ['web', 'db'], true],
  [...shell(`sed -i s/web/db/ ${FILE}`), 'db', true],
  [...shell('muster call grains.setval role db'), 'db', true],
  [...shell(`printf 'role: cache\\ntier: db\\n' > ${FILE}`), 'db', false],
  [...shell(`echo 'role: db-test' >> ${FILE}; systemctl restart db`), 'db', false],
  [...shell(`grep 'role: db' ${FILE} 2>/dev/null`), 'db', false],
  [...shell(`echo 'rack: 2' >> ${FILE}`), undefined, false],
])('%s %j accounts for the role %j: %s', (fun, args, claimed, expected) => {
  const claim = claimed === undefined ? undefined : toValue(claimed)
  const made = ordersOf({ fun, args: toDict(args) }).map((order) => order('role', 'web', claim))
  expect(
    made.some((each) => each?.isDone && changesBetween(toDict({ a: each.value }), toDict({ a: claim })).length === 0),
  ).toBe(expected)
})
