import { execSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { chmodSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { userInfo } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { makeDirectory } from '../../src/states/library/file/attributes.ts'
import { brief, masterless } from './masterless.ts'

test('a test run makes nothing, the run makes it all, and a second changes nothing', async () => {
  const host = masterless({ 'salt/conf.j2': '{{ port }} {{ accumulator.extra | join }}\n', 'salt/site/sub/a': 'a' })
  const sls = `
more: {file.accumulated: [name: extra, filename: $DIR/out/conf, text: [x, y]]}
dir: {file.directory: [name: $DIR/out, mode: 750]}
conf: {file.managed: [name: $DIR/out/conf, source: [salt://none, salt://conf.j2], template: jinja, context: {port: 80}, mode: 600]}
site: {file.recurse: [name: $DIR/out/site, source: salt://site]}
data: {file.serialize: [name: $DIR/out/data, dataset: {b: 1, a: [2]}]}
link: {file.symlink: [name: $DIR/out/link, target: conf]}
log: {file.append: [name: $DIR/out/log, text: one]}`
  await host.applyText(sls, 'test=True')
  expect(readdirSync(host.dir)).not.toContain('out')
  expect(await host.thrice(sls)).toEqual([
    'more dir? conf? site? data? link? log?',
    'more dir* conf* site* data* link* log*',
    'more dir conf site data link log',
  ])
  expect(['link', 'site/sub/a', 'data', 'log'].map((name) => host.read(`out/${name}`))).toEqual([
    '80 xy\n',
    'a',
    'a:\n- 2\nb: 1\n',
    'one\n',
  ])
  expect(statSync(join(host.dir, 'out/conf')).mode & 0o777).toBe(0o600)
})

test('a replaced file keeps its mode, and check_cmd or show_changes guard it', async () => {
  const host = masterless({ conf: 'old\n' })
  chmodSync(join(host.dir, 'conf'), 0o640)
  const manage = (more: string) => host.applyText(`a: {file.managed: [name: $DIR/conf, ${more}]}`)
  expect(brief(await manage('contents: bad, check_cmd: grep -q good'))).toBe('a!')
  expect(await manage('contents: good, check_cmd: grep -q good')).toMatchObject([
    { changes: { diff: expect.stringContaining('-old\n+good') } },
  ])
  expect(JSON.stringify(await manage('contents: hunter2, show_changes: false'))).not.toContain('hunter2')
  expect(statSync(join(host.dir, 'conf')).mode & 0o777).toBe(0o640)
})

test('clean spares what the source has, what is required, and what is excluded', async () => {
  const host = masterless({ 'salt/site/a': 'a', 'out/stale/x': '', 'out/deep/x.keep': '', 'out/deep/y': '' })
  await host.applyText(`
own: {file.managed: [name: $DIR/out/own]}
site: {file.recurse: [name: $DIR/out, source: salt://site/, clean: true, exclude_pat: "*.keep", require: [own]]}`)
  expect(readdirSync(join(host.dir, 'out'), { recursive: true }).sort()).toEqual(['a', 'deep', 'deep/x.keep', 'own'])
})

test('include_empty copies a directory that holds nothing, and clean spares it', async () => {
  const host = masterless({ 'salt/site/a': 'a' })
  mkdirSync(join(host.dir, 'salt/site/empty'))
  const sls = 'a: {file.recurse: [name: $DIR/out, source: salt://site, include_empty: true, clean: true]}'
  expect(await host.thrice(sls)).toEqual(['a?', 'a*', 'a'])
  expect(readdirSync(join(host.dir, 'out')).sort()).toEqual(['a', 'empty'])
})

test.each([
  ['replace: [pattern: ^b.*, repl: B]', 'a\nbb\n', 'a\nB\n'],
  ['append: [text: c]', 'a\r\nb\r\n', 'a\r\nb\r\nc\r\n'],
  ['prepend: [text: [a, c]]', 'a', 'c\na'],
  ['comment: [regex: ^b]', 'a\nb\n', 'a\n#b\n'],
  ['uncomment: [regex: ^b]', '#a\n#b\n', '#a\nb\n'],
  ['line: [mode: ensure, content: x, after: a]', '  a\nb\n', '  a\n  x\nb\n'],
  ['line: [mode: delete, match: b]', 'a\nb\n', 'a\n'],
  ['blockreplace: [marker_start: <, marker_end: ">", content: new]', '<\nold\n>\n', '<\nnew\n>\n'],
])('file.%s edits once', async (state, before, after) => {
  const host = masterless({ f: before })
  expect(await host.thrice(`a: {file.${state.replace('[', '[name: $DIR/f, ')}}`)).toEqual(['a?', 'a*', 'a'])
  expect(host.read('f')).toBe(after)
})

test('a source on the web must match its hash, and is not fetched again', async () => {
  let requests = 0
  const server = createServer((_, response) => response.end(`body${++requests > 1 ? ' again' : ''}`)).listen(
    0,
    '127.0.0.1',
  )
  onTestFinished(() => void server.close().closeAllConnections())
  await once(server, 'listening')
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/f`
  const host = masterless()
  const sls = (hash: string) => `a: {file.managed: [name: $DIR/f, source: "${url}", source_hash: "${hash}"]}`
  expect(await host.applyText(sls(''))).toMatchObject([{ comment: expect.stringContaining('needs a source_hash') }])
  expect(await host.applyText(sls('0'.repeat(64)))).toMatchObject([
    { comment: expect.stringContaining('does not match') },
  ])
  expect(await host.thrice(sls(`sha256=${createHash('sha256').update('body').digest('hex')}`))).toEqual([
    'a?',
    'a*',
    'a',
  ])
  expect([host.read('f'), requests]).toEqual(['body', 1])
})

test('cmd.script renders its source, and a stateful command says whether it changed anything', async () => {
  const host = masterless({ 'salt/s.sh': '#!/bin/sh\necho "changed=$1 comment={{ grains.id }}"\n' })
  const results = await host.applyText(`
a: {cmd.script: [source: salt://s.sh, template: jinja, args: "yes", stateful: true]}
b: {cmd.script: [name: salt://s.sh no, template: jinja, stateful: true]}
c: {module.run: [test.echo: [text: hi]]}`)
  expect(brief(results)).toBe('a* b c*')
  expect(results).toMatchObject([{ comment: 'web1' }, {}, { changes: { 'test.echo': 'hi' } }])
})

test('archive.extracted unpacks what is missing', async () => {
  const host = masterless({ 'salt/app-1/bin/run': 'x' })
  execSync('tar -czf app.tgz app-1', { cwd: join(host.dir, 'salt') })
  const sls = 'a: {archive.extracted: [name: $DIR/opt, source: salt://app.tgz, options: --strip-components=1]}'
  expect(await host.thrice(sls)).toEqual(['a?', 'a*', 'a'])
  expect(host.read('opt/bin/run')).toBe('x')
})

test('grains are set once', async () => {
  const host = masterless()
  const sls = 'role: {grains.present: [value: web]}\ntags: {grains.list_present: [value: [a, b]]}'
  expect(await host.thrice(sls)).toEqual(['role? tags?', 'role* tags*', 'role tags'])
  expect(await host.value('grains.item', 'role', 'tags')).toEqual({ role: 'web', tags: ['a', 'b'] })
})

test('a name that only begins with a key is not that key', async () => {
  const where = `user: ${userInfo().username}, config: $DIR/keys`
  const host = masterless()
  expect(
    await host.thrice(`
add: {ssh_auth.present: [name: PUBLICKEY my laptop, ${where}]}
drop: {ssh_auth.absent: [name: PUBLICKEY_TO_BE_REMOVED, ${where}]}`),
  ).toEqual(['add? drop', 'add* drop', 'add drop'])
  expect(brief(await host.applyText(`bad: {ssh_auth.present: [name: NO_KEY, ${where}]}`))).toBe('bad!')
  expect(host.read('keys')).toBe('ssh-rsa PUBLICKEY my laptop\n')
})

test('hosts that make one directory at the same moment all succeed', async () => {
  const { dir } = masterless()
  const shared = join(dir, 'a/b/c')
  await Promise.all([1, 2, 3].map(() => makeDirectory(shared, {})))
  expect(statSync(shared).isDirectory()).toBe(true)
  writeFileSync(join(shared, 'file'), '')
  await expect(makeDirectory(join(shared, 'file'), {})).rejects.toThrow('EEXIST')
})
