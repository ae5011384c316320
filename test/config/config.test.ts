import { mkdirSync, writeFileSync } from 'node:fs'
import path from 'node:path'
import { expect, test } from 'vitest'
import { returnersOptions } from '../../src/features/returners/options.ts'
import { loadSettings } from '../../src/features/settings.ts'
import { permitsOf } from '../../src/jobs/master/peer-rules.ts'
import { findDataDir } from '../../src/net/control/address.ts'
import { toValue } from '../../src/value/value.ts'
import { temporaryDir } from '../cli/scripted-agent.ts'

function configDir(files: Record<string, string>): string {
  const dir = temporaryDir()
  mkdirSync(path.join(dir, 'muster.d'))
  for (const [name, text] of Object.entries(files)) writeFileSync(path.join(dir, name), text)
  return dir
}

test("Salt's keys become settings, from a file saved on Windows", () => {
  const lines = [
    '\ufeffmaster: [a, "b:1"]',
    'master_port: 4600',
    'keep_jobs: 2',
    'log_level: warning',
    'nodegroups: {ids: [a, b], words: [G@x:y, or, c], patterns: ["w(1|2)", d]}',
    'peer: {"web.*": [test.*, {"db*": [cmd.run]}]}',
  ]
  const { settings, warnings } = loadSettings(configDir({ 'muster.yaml': lines.join('\r\n') }))
  expect(warnings).toEqual([])
  expect(settings).toMatchObject({ roles: ['minion'], listen: null, retentionMs: 7_200_000, logLevel: 'warn' })
  expect(settings.join).toEqual([
    { host: 'a', port: 4600 },
    { host: 'b', port: 1 },
  ])
  expect([...settings.nodegroups.values()]).toEqual(['L@a,b', 'G@x:y or c', 'E@w(1|2) or E@d'])
  expect(permitsOf(settings.peer, 'web1')).toMatchObject([
    { fun: 'test.*', scope: { targets: null } },
    { fun: 'cmd.run', scope: { targets: 'db*' } },
  ])
})

test('flags win over muster.d, which is merged over muster.yaml and the grains file', async () => {
  const dir = configDir({
    grains: 'a: 0\nz: 0',
    'muster.yaml': 'id: file\nsite: one\ngrains: {a: 1, b: 1}',
    'muster.d/x.conf': 'site: two\ngrains: {b: 2}\ndata_dir: state',
  })
  const { settings } = loadSettings(dir, { id: 'flag', roles: ['relay'] })
  expect(settings).toMatchObject({ id: 'flag', site: 'two', listen: { host: '0.0.0.0', port: 4507 } })
  expect(settings.grains).toEqual(toValue({ a: 1, z: 0, b: 2 }))
  expect([settings.dataDir, await findDataDir(dir)]).toEqual([path.join(dir, 'state'), path.join(dir, 'state')])
})

test.each([
  ['grains:\n  timeout: 1\ntimeout: soon', "line 3: timeout: 'soon' is not a duration"],
  ['\nid: no good', 'line 2: id:'],
  ['nodegroups:\n  a: b\n  c: {d: e}', 'line 3: nodegroups: c:'],
  ['master: true', 'roles: [master]'],
  ['# one\nid:web1', "line 2: expected lines of the form 'key: value'"],
  ['a: 1\na: 2', 'muster.yaml, line 2'],
])('%j is refused with its place', (text, message) => {
  expect(() => loadSettings(configDir({ 'muster.yaml': text }))).toThrow(message)
})

test('a rule that holds only the start of a name gets a warning', () => {
  const { warnings } = loadSettings(configDir({ 'muster.yaml': "peer: {a: ['service\\.', test.ping]}" }))
  expect(warnings).toEqual([expect.stringContaining("gives nothing. Write 'service.*'")])
})

test('an unknown key gets a warning, and stays readable', () => {
  const { settings, warnings } = loadSettings(configDir({ 'muster.yaml': 'nodegroup: x' }))
  expect(warnings).toEqual([expect.stringMatching(/line 1: nodegroup: .*Did you mean nodegroups/)])
  expect(settings.raw.get('nodegroup')).toBe('x')
})

test("a master's jobs cannot read its passwords, and a minion's read all of its config", () => {
  const lines = [
    'etcd.returner: mine',
    'mine: {etcd.username: root, etcd.password: s3cret}',
    'returner: {pgjsonb: {passwd: s3cret}}',
    'returner.webhook.url: https://hooks.example/s3cret',
    'gitfs_password: s3cret',
    'gitfs_remotes: ["https://bot:s3cret@git.example/a"]',
    'ext_pillar: [git: ["main https://bot:s3cret@git.example/b"]]',
    'motd: hello',
  ]
  const dir = configDir({ 'muster.yaml': lines.join('\n') })
  const { settings } = loadSettings(dir, { roles: ['master', 'minion'] })
  expect(returnersOptions.of(settings).returners.map(({ sink }) => sink)).toMatchObject([
    { name: 'pgjsonb', password: 's3cret' },
    { name: 'etcd', login: { password: 's3cret' } },
    { name: 'webhook' },
  ])
  expect([...settings.raw.keys()]).toEqual(['motd'])
  expect(loadSettings(dir).settings.raw.size).toBe(lines.length)
})
