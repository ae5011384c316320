import { chmodSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { loadSettings } from '../../src/features/settings.ts'
import { commitsOf } from '../../src/sources/git-environments.ts'
import { brief, masterless } from '../states/masterless.ts'

const REFS = new Map(
  Object.entries({
    'refs/heads/master': 'm',
    'refs/heads/dev': 'd',
    'refs/heads/fix/a': 'f',
    'refs/tags/v1': 't',
    'refs/tags/dev': 'x',
  }),
)

test.each([
  [{}, [], { base: 'm', dev: 'd', 'fix/a': 'f', v1: 't' }],
  [{ gitfs_env_whitelist: ['base', 'v\\d+'] }, [], { base: 'm', v1: 't' }],
  [{ gitfs_saltenv_blacklist: ['*/*', 'de'] }, [], { base: 'm', dev: 'd', v1: 't' }],
  [{ gitfs_base: 'v1' }, [{ ref_types: ['tag'] }], { base: 't', dev: 'x' }],
  [{ gitfs_disable_saltenv_mapping: true }, [{ saltenv: [{ qa: [{ ref: 'fix/a' }] }] }], { base: 'm', qa: 'f' }],
  [{ gitfs_saltenv_whitelist: 'base' }, [{ all_saltenvs: 'v1' }], { base: 't', '*': 't' }],
])('refs become environments: %j %j', (config, options, expected) => {
  const { dir } = masterless(
    {},
    { fileserver_backend: ['gitfs'], gitfs_remotes: [{ 'file:///a': options }], ...config },
  )
  const { settings, warnings } = loadSettings(dir)
  expect(warnings).toEqual([])
  expect(settings.states.sources.gitfs.map((remote) => Object.fromEntries(commitsOf(remote, REFS)))).toEqual([expected])
})

test.each([
  [{ 'https://me:hunter2@git.test/a': [{ rot: 'x' }] }, 'rot: there is no such option'],
  [{ 'https://me:hunter2@git.test/a': [{ root: '../x' }] }, "'..' is not allowed"],
  ['http://me:hunter2@git.test/a', 'insecure_auth'],
  ['--upload-pack=x', 'expected the address'],
])('a wrong remote is refused without its password: %j', (remote, cause) => {
  const load = () => masterless({}, { gitfs_remotes: [remote] })
  expect(load).toThrow(cause)
  expect(load).not.toThrow('hunter2')
})

test('ignored files are neither listed nor served', async () => {
  const host = masterless(
    { 'salt/a.sls': '', 'salt/a.swp': '', 'salt/.git/config': '' },
    { file_ignore_regex: ['/\\.git($|/)'], file_ignore_glob: '*.swp' },
  )
  expect(await host.value('cp.list_master')).toEqual(['a.sls'])
  expect(await host.value('cp.list_master_dirs')).toEqual([])
  for (const path of ['a.swp', './/.git/config'])
    expect(await host.failure('cp.get_file_str', `salt://${path}`)).toContain('is not in the environment')
})

test("mode: keep gives a file its source's mode", async () => {
  const host = masterless({ 'salt/bin/run': 'a', 'salt/bin/data': 'b' })
  chmodSync(join(host.dir, 'salt/bin/run'), 0o750)
  chmodSync(join(host.dir, 'salt/bin/data'), 0o604)
  const sls = `
one: {file.managed: [name: $DIR/one, source: [salt://absent, salt://bin/run], mode: keep]}
all: {file.recurse: [name: $DIR/all, source: salt://bin, file_mode: keep]}`
  expect(await host.thrice(sls)).toEqual(['one? all?', 'one* all*', 'one all'])
  const modes = ['one', 'all/run', 'all/data'].map((path) => statSync(join(host.dir, path)).mode & 0o777)
  expect(modes).toEqual([0o750, 0o750, 0o604])
  expect(brief(await host.applyText('a: {file.managed: [name: $DIR/a, contents: a, mode: keep]}'))).toBe('a!')
})

test('a grain blacks out every job but those of the whitelist, and no local call', async () => {
  const host = masterless({}, { grains: { minion_blackout: true, minion_blackout_whitelist: ['test.echo'] } })
  expect(await host.failure('test.ping')).toContain('blackout')
  expect(await host.value('test.echo', 'a')).toBe('a')
  expect(await host.execute({ fun: 'test.ping', words: [], unparsed: [], typed: null }, { jid: null })).toMatchObject({
    value: true,
  })
})
