import { readdirSync, readFileSync, readlinkSync, statSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { writeFiles } from '../states/masterless.ts'
import { testbed } from '../support/testbed.ts'

/** The files under a directory that hold a text. */
function holding(root: string, text: string): string[] {
  const paths = readdirSync(root, { recursive: true, encoding: 'utf8' })
  const isFile = (path: string) => statSync(join(root, path), { throwIfNoEntry: false })?.isFile()
  return paths.filter((path) => isFile(path) && readFileSync(join(root, path)).includes(text)).sort()
}

test('a batched highstate through a relay gives each minion its own pillar, and nobody else', async () => {
  const bed = testbed()
  writeFiles(bed.root, {
    'salt/top.sls': "base: {'*': [app]}",
    'salt/app.sls': `
conf: {file.managed: [name: "$DIR/out/{{ grains.id }}", source: salt://conf.j2, template: jinja, makedirs: true]}
odd: {test.configurable_test_state: [changes: false, result: {{ grains.id != 'db1' }}]}`,
    'salt/conf.j2': '{{ pillar.password }} {{ pillar | length }}',
    'pillar/top.sls': "base: {'*': [own], 'db*': [db]}",
    'pillar/own.sls': "password: {{ 'hunter' ~ '2-' ~ salt['grains.get']('id') }}",
    'pillar/db.sls': 'port: 5432',
  })
  const roots = { file_roots: { base: [bed.file('salt')] }, pillar_roots: { base: [bed.file('pillar')] } }
  const master = await bed.master('master', roots)
  const relay = await bed.relay(master, 'relay', 'east')
  const token = await master.token()
  const minions = ['web1', 'web2', 'db1'].map((id) => bed.minion(id, [relay.address], token))
  await master.answering(3)

  const { stdout, stderr, status } = await master.run('-b', '2', '*', 'state.highstate', '--state-output=changes')
  expect(stdout).toContain('    Function: file.managed\n')
  expect(stdout).toContain('  Name: odd - Function: test.configurable_test_state - Result: Clean')
  expect(stdout).toContain('Summary for db1\n------------\nSucceeded: 1 (changed=1)\nFailed:    1\n')
  expect(stderr).toMatch(/\(2 hosts\)\n {4}changed: conf\ndb1 \(1 host\)\n {4}failed: odd\n {4}changed: conf\n/)
  expect(status).toBe(1)
  expect(['web1', 'db1'].map((id) => bed.appended(`out/${id}`))).toEqual([['hunter2-web1 1'], ['hunter2-db1 2']])
  expect(holding(bed.root, 'hunter2')).toEqual(['out/db1', 'out/web1', 'out/web2'])
  expect([master, relay, ...minions].map((host) => host.log()).join()).not.toContain('hunter2')
  expect((await relay.run('call', 'pillar.items')).stdout).toContain('only a relay')

  // A diff masks a secret, and pillar.items gives it to its caller alone.
  writeFiles(bed.root, { 'salt/conf.j2': '{{ pillar.password }}' })
  expect((await master.run('-b', '1', 'web*', 'state.highstate')).stdout).toContain('+<masked>')
  expect((await master.run('web1', 'pillar.items')).stdout).toContain('hunter2-web1')
  expect([master, relay, ...minions].flatMap(({ dir }) => holding(dir, 'hunter2-web1'))).toEqual([])
  expect([master, relay, ...minions].map((host) => host.log()).join()).not.toContain('hunter2')

  writeFiles(bed.root, {
    'salt/site/page': 'text',
    'salt/once': 'not to be cached',
    'salt/once.sls': `
$DIR/out/one: {file.managed: [source: salt://once, keep_source: false]}
$DIR/out/two: {file.managed: [source: salt://once, keep_source: false]}`,
    'salt/files.sls': `
page: {file.managed: [name: $DIR/out/page, source: salt://site/page]}
long: {file.managed: [name: $DIR/out/long, source: salt://${'x'.repeat(5000)}]}
site: {file.recurse: [name: $DIR/out/site, source: salt://site, keep_symlinks: true]}`,
  })
  symlinkSync('page', bed.file('salt/site/link'))
  expect((await master.run('web1', 'state.apply', 'files')).stderr).toContain('1 of 3 states failed: long')
  expect(readlinkSync(bed.file('out/site/link'))).toBe('page')
  expect(await master.json('web1', 'cp.is_cached', 'salt://site/page')).toEqual({
    web1: expect.stringContaining('cache'),
  })
  for (const _ of [1, 2]) expect((await master.run('web1', 'state.apply', 'once')).status).toBe(0)
  expect(holding(bed.root, 'not to be cached')).toEqual(['out/one', 'out/two', 'salt/once'])

  writeFiles(bed.root, { 'pillar/own.sls': '# of-another-minion\n{{ nothing }}' })
  const broken = await master.run('web1', 'state.apply')
  expect(broken.stdout).toContain('own.sls, line 2')
  expect(broken.stdout).not.toContain('of-another-minion')
  expect((await master.run('run', 'pillar.show_pillar', 'web1')).stderr).toContain('> 2 | {{ nothing }}')
})
