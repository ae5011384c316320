// The states that give a file its whole content: where that comes from, and what is kept of the old.
import { createHash } from 'node:crypto'
import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { me, other, preparedHost } from './prepared-host.ts'

const sha256 = (text: string) => createHash('sha256').update(text).digest('hex')
const FILES = {
  'salt/new': 'new\n',
  'dev/new': 'dev {{ 1 }}\n',
  'pillar/top.sls': 'base: {"*": [data]}',
  'pillar/data.sls': 'app: {key: secret, blank: "", data: {a: 1}}',
}
const TREE = `echo old > f; chmod 640 f; echo new > local; chmod 4711 local; chmod 604 ../salt/new; mkdir dir; ln -s f link
printf '%s  other\\n%s  local\\n' ${sha256('old\n')} ${sha256('new\n')} > sums`

test.each([
  ['mode: 600', 'old\n', '600'],
  ['contents: new, replace: false, mode: 600', 'old\n', '600'],
  ['contents: new, create: false', 'new\n', '640'],
  ['contents: [a, "b\\n", c]', 'a\nb\nc\n', '640'],
  ['contents: "{{ "{{ 1 + 1 }}" }}", template: jinja', '2\n', '640'],
  ['contents_pillar: app:key', 'secret\n', '640'],
  ['contents_grains: id', 'web1\n', '640'],
  ['source: [salt://none, salt://new], mode: keep', 'new\n', '604'],
  ['source: [$W/none, $W/local], mode: Keep', 'new\n', '4711'],
  ['source: $W/local, source_hash: $W/sums, keep_source: false', 'new\n', '640'],
  ['source: salt://new, saltenv: dev, template: jinja', 'dev 1\n', '640'],
  ['source: $DIR/dev/new, template: jinja', 'dev 1\n', '640'],
  ['source: salt://new, keep_source: false', 'new\n', '640'],
])('file.managed with %s gives %j and the mode %s', async (args, content, mode) => {
  const host = preparedHost(TREE, FILES)
  await host.converges(`file.managed: [name: $W/f, ${args}]`)
  expect([host.text('f'), host.modes('f'), host.text('local'), host.read('salt/new')]).toEqual([
    content,
    mode,
    'new\n',
    'new\n',
  ])
})

test.each([
  ['managed: [name: $W/f, contents_pillar: app:none]', 'does not exist'],
  ['managed: [name: $W/f, contents_pillar: app:blank, allow_empty: false]', 'allow_empty'],
  ['managed: [name: $W/f, contents: a, source: salt://new]', 'only one of'],
  ['managed: [name: $W/f, source: salt://none]', 'not found'],
  ['managed: [name: $W/f, source: $W/dir]', 'is no file'],
  ['managed: [name: $W/f, contents: a, mode: keep]', 'needs a salt://'],
  [`managed: [name: $W/f, source: $W/local, source_hash: ${sha256('else')}]`, 'does not match'],
  [`managed: [name: $W/f, source: [$W/local: ${sha256('else')}]]`, 'does not match'],
  ['managed: [name: $W/f, source: $W/local, source_hash: nonsense]', 'is no hash'],
  ['managed: [name: $W/new, source: $W/f, source_hash: $W/sums]', 'is no hash'],
  ['managed: [name: $W/new, source: $W/local, source_hash: $W/sums, source_hash_name: other]', 'does not match'],
  ['managed: [name: $W/f, user: 0day]', 'does not exist'],
  ['managed: [name: $W/dir, contents: a]', 'is a directory'],
  ['managed: [name: $W/none/f, contents: a]', 'makedirs'],
  ['serialize: [name: $W/f]', 'needs dataset'],
  ['serialize: [name: $W/f, dataset: {a: 1}, dataset_pillar: app:data]', 'only one of'],
  ['serialize: [name: $W/f, dataset: {a: 1}, merge_if_exists: true]', 'only dicts'],
  ['replace: [name: $W/none, pattern: a, repl: b, append_if_not_found: true]', 'is not there'],
  ['append: [name: $W/none/f, text: a]', 'makedirs'],
  ['comment: [name: $W/f, regex: none]', 'No line'],
])('file.%s fails', (state, cause) => preparedHost(TREE, FILES).fails(`file.${state}`, cause))

test.each([
  'managed: [name: $W/f]',
  'managed: [name: $W/none, contents: a, create: false]',
  'managed: [name: $W/link, follow_symlinks: false, mode: 600]',
  'serialize: [name: $W/none, dataset: {a: 1}, create: false]',
  'replace: [name: $W/none, pattern: a, repl: b, ignore_if_missing: true]',
  'comment: [name: $W/none, regex: a, ignore_missing: true]',
])('file.%s has nothing to do', (state) => preparedHost(TREE, FILES).holds(`file.${state}`))

test.each([
  'append: [text: "a  =  On"',
  'append: [text: "[s]\\n\\n  a = On"',
  'keyvalue: [key: b, value: "on", value_ignore_case: true',
])('file.%s] finds its text, though that is written otherwise', (state) =>
  preparedHost(`printf '[s]\\n  a = On \\nb=ON\\n' > f`).holds(`file.${state}, name: $W/f]`),
)

test('a pipe is not replaced', () =>
  preparedHost('mkfifo f').fails('file.managed: [name: $W/f, contents: a]', 'a pipe or a socket'))

test.each([
  [true, 'new\n'],
  [false, 'old\n'],
])('with follow_symlinks: %s, what the link led to holds %j', async (follows, content) => {
  const host = preparedHost(TREE, FILES)
  await host.converges(`file.managed: [name: $W/link, contents: new, follow_symlinks: ${follows}]`)
  expect([host.text('link'), host.text('f')]).toEqual(['new\n', content])
})

test.each([
  ['mode: 640', '750 750 640'],
  ['mode: 4604', '705 705 4604'],
  ['mode: 640, dir_mode: 711', '711 711 640'],
])('with %s, new parents and the file have the modes %s, and one owner', async (args, modes) => {
  const host = preparedHost()
  await host.converges(
    `file.managed: [name: $W/a/b/f, makedirs: true, owner: ${other.uid}, group: ${other.gid}, ${args}]`,
  )
  const owner = `${other.uid}:${other.gid}`
  expect([host.modes('a a/b a/b/f'), host.owners('. a a/b/f')]).toEqual([
    modes,
    `${me.uid}:${me.gid} ${owner} ${owner}`,
  ])
})

test('backup: minion keeps the old content, no more readable than it was', async () => {
  const host = preparedHost('echo old > f; chmod 4600 f')
  await host.converges('file.managed: [name: $W/new, contents: new, backup: minion]')
  await host.converges('file.managed: [name: $W/f, contents: new, backup: minion]')
  const backups = readdirSync(host.dir, { recursive: true, encoding: 'utf8' })
    .map((path) => join(host.dir, path))
    .filter((path) => path.includes('file_backup') && statSync(path).isFile())
  expect(backups.map((path) => [readFileSync(path, 'utf8'), statSync(path).mode & 0o7777])).toEqual([['old\n', 0o600]])
})

test.each(['managed: [contents: new, show_diff: false', 'replace: [pattern: hunter2, repl: new, show_changes: false'])(
  'file.%s] shows no content',
  async (state) => {
    const changes = await preparedHost('echo hunter2 > f').converges(`file.${state}, name: $W/f]`)
    expect(JSON.stringify(changes)).not.toContain('hunter2')
  },
)

test('merge_if_exists keeps the other keys, and does not rewrite a file that has the data', async () => {
  const host = preparedHost(`printf '# mine\\na: 1\\nb: 2\\n' > f`, FILES)
  await host.holds('file.serialize: [name: $W/f, dataset_pillar: app:data, merge_if_exists: true]')
  await host.converges('file.serialize: [name: $W/f, dataset: {a: 3}, merge_if_exists: true, mode: 600]')
  expect([host.text('f'), host.modes('f')]).toEqual(['a: 3\nb: 2\n', '600'])
  await host.converges('file.serialize: [name: $W/f, dataset: {c: 4}]')
  expect(host.text('f')).toBe('c: 4\n')
})
