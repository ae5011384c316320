import { execFileSync } from 'node:child_process'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { setImmediate } from 'node:timers/promises'
import { expect, onTestFinished, test, vi } from 'vitest'
import { HeldDirectory, walk } from '../../src/os/files/held-directory.ts'
import { pathsIn, snapshot } from './file-trees.ts'
import { brief, masterless } from './masterless.ts'

function withTree(files: Record<string, string>, links: Record<string, string> = {}) {
  const host = masterless({ 'w/outside/secret': 'secret', ...files })
  const at = (path: string) => join(host.dir, 'w', path)
  for (const [path, target] of Object.entries(links)) fs.symlinkSync(target, at(path))
  return { ...host, at, modeOf: (path: string) => (fs.lstatSync(at(path)).mode & 0o7777).toString(8) }
}

const TREES = { 'salt/one/a': '1', 'salt/one/deep/c': '3', 'salt/two/b': '2', 'w/d/stray': '', 'w/d/sub/stray': '' }

test.each([
  ['file.recurse: [name: $DIR/w/d, source: salt://one]', 'a b deep deep/c'],
  ['file.recurse: [name: $DIR/w/d/sub, source: salt://one, exclude_pat: deep/*]', 'b sub sub/a'],
  ['file.recurse: [name: $DIR/w/d/sub, source: salt://stray, unless: "true"]', 'b sub sub/stray'],
  ['file.recurse: [name: $DIR/w, source: salt://above]', 'b own'],
  ['file.directory: [name: $DIR/w/d]', 'b'],
  ['file.directory: [name: $DIR/w/d/sub]', 'b sub sub/stray'],
  ['file.managed: [name: $DIR/w/link/sub/own]', 'b sub sub/own'],
  ['archive.extracted: [name: $DIR/w/d, source: salt://one.tar]', 'b one one/a one/deep one/deep/c'],
])('a clean that requires %s keeps %s', async (required, kept) => {
  const host = withTree({ ...TREES, 'salt/stray/stray': '', 'salt/above/d/own': '' }, { link: 'd' })
  execFileSync('tar', ['-cf', 'one.tar', 'one'], { cwd: join(host.dir, 'salt') })
  const sls = `one: {${required}}\ntwo: {file.recurse: [name: $DIR/w/d, source: salt://two, clean: true, require: [one]]}`
  await host.applyText(sls)
  expect([pathsIn(host.at('d')).join(' '), brief(await host.applyText(sls))]).toEqual([kept, 'one two'])
})

test.each([
  'file.directory: [name: $DIR/w/d, clean: true]',
  'file.directory: [name: $DIR/w/d, mode: 701]',
  'file.directory: [name: $DIR/w/d, file_mode: 601, recurse: [mode]]',
  'file.directory: [name: $DIR/w/d/new]',
  'file.directory: [name: $DIR/w/d/new/deep, makedirs: true]',
  'file.directory: [name: $DIR/w/d/stray, force: true]',
  'file.directory: [name: $DIR/w/d/stray, backupname: $DIR/w/old]',
  'file.recurse: [name: $DIR/w/d, source: salt://clash, clean: true]',
  'file.copy: [name: $DIR/w/new/copy, source: $DIR/w/d, makedirs: true]',
  'file.rename: [name: $DIR/w/new/moved, source: $DIR/w/d, makedirs: true]',
  'file.append: [name: $DIR/w/new/f, text: a, makedirs: true]',
])('a test run of %s changes nothing, and the run does', async (state) => {
  const host = withTree({ ...TREES, 'salt/clash/stray/a': '', 'salt/clash/sub': '' })
  const before = snapshot(host.at(''))
  expect([brief(await host.applyText(`a: {${state}}`, 'test=True')), snapshot(host.at(''))]).toEqual(['a?', before])
  expect(await host.thrice(`a: {${state}}`)).toEqual(['a?', 'a*', 'a'])
  expect(snapshot(host.at(''))).not.toEqual(before)
})

test.each([
  ['rename: [name: $DIR/w/d/sub, source: $DIR/w/d, force: true]', 'lies within'],
  ['rename: [name: $DIR/w/link/sub, source: $DIR/w/d, force: true]', 'lies within'],
  ['rename: [name: $DIR/w/d, source: $DIR/w/link/sub, force: true]', 'lies within'],
  ['rename: [name: $DIR/w/d, source: $DIR/w/link, force: true]', 'a link to what it would replace'],
  ['rename: [name: $DIR/w/none/d, source: $DIR/w/d]', 'makedirs'],
  ['copy: [name: $DIR/w/link/sub, source: $DIR/w/d, force: true]', 'lies within'],
  ['copy: [name: $DIR/w/d, source: $DIR/w/d/sub, force: true]', 'lies within'],
  ['copy: [name: $DIR/w/d, source: $DIR/w/none, force: true]', 'not present'],
  ['copy: [name: $DIR/w/d, source: $DIR/w/outside, force: true, user: no-such-user]', 'does not exist'],
  ['symlink: [name: $DIR/w/d, target: d/sub, force: true]', 'would go with'],
  ['symlink: [name: $DIR/w/d, target: outside, force: true, backupname: $DIR/w]', 'lies within'],
  ['symlink: [name: $DIR/w/d, target: outside, backupname: outside]', 'exists'],
  ['symlink: [name: $DIR/w/d, target: "", force: true]', ''],
  ['directory: [name: $DIR/w/d/stray, backupname: $DIR/w/outside/secret]', 'exists'],
  ['directory: [name: $DIR/w/d, mode: 700, recurse: [user]]', 'no user is given'],
  ['directory: [name: $DIR/w/d, mode: 700, recurse: [mode], follow_symlinks: true]', 'leads out of'],
  ['recurse: [name: $DIR/w/d, source: salt://one]', 'is a link, where a directory is wanted'],
  ['recurse: [name: $DIR/w/d, source: salt://bad, template: jinja, clean: true]', 'nothing'],
  ['recurse: [name: $DIR/w/d, source: salt://two, mode: 644]', "'mode' is not allowed"],
  ['pruned: [name: $DIR/w/d]', 'Failed to remove'],
])('file.%s fails before it changes anything', async (state, cause) => {
  const host = withTree(
    { ...TREES, 'salt/bad/a': 'fine', 'salt/bad/z': '{{ nothing }}' },
    { link: 'd', 'd/deep': '../outside' },
  )
  const before = snapshot(host.at(''))
  expect(await host.applyText(`a: {file.${state}}`)).toMatchObject([
    { result: false, comment: expect.stringContaining(cause) },
  ])
  expect(snapshot(host.at(''))).toEqual(before)
})

test.each(['tar', 'no tar'])(
  'file.copy copies a tree as it is, and replaces one only with force, with %s',
  async (tool) => {
    const host = withTree({ 'w/from/sub/a': 'a', 'w/to/old': '' }, { 'from/link': '../outside' })
    fs.chmodSync(host.at('from/sub/a'), 0o604)
    if (tool === 'no tar') vi.stubEnv('PATH', host.dir)
    onTestFinished(() => void vi.unstubAllEnvs())
    const sls = (more: string) => `a: {file.copy: [name: $DIR/w/to, source: $DIR/w/from, ${more}]}`
    expect([brief(await host.applyText(sls(''))), pathsIn(host.at('to'))]).toEqual(['a', ['old']])
    expect(await host.thrice(sls('force: true'))).toEqual(['a?', 'a*', 'a'])
    expect(snapshot(host.at('to'))).toEqual(snapshot(host.at('from')))
    host.write({ 'w/from/sub/a': 'b' })
    expect([brief(await host.applyText(sls('force: true'))), host.read('w/to/sub/a')]).toEqual(['a*', 'b'])
  },
)

test('file.copy gives a file the mode of its source or its own, and with subdir puts it in a directory', async () => {
  const host = withTree({ 'w/a': 'a' })
  fs.chmodSync(host.at('a'), 0o604)
  await host.applyText(`
$DIR/w/outside: {file.copy: [source: $DIR/w/a, subdir: true]}
$DIR/w/new/b: {file.copy: [source: $DIR/w/a, mode: 640, makedirs: true]}`)
  expect([...['outside/a', 'new/b', 'new'].map(host.modeOf), host.read('w/new/b')]).toEqual(['604', '640', '750', 'a'])
})

test('file.rename replaces only with force, and takes the name of a hard link too', async () => {
  const host = withTree({ 'w/from': 'new', 'w/to/old': '' })
  const sls = (more: string) => `a: {file.rename: [name: $DIR/w/to, source: $DIR/w/from, ${more}]}`
  expect(brief(await host.applyText(sls('')))).toBe('a')
  expect([await host.thrice(sls('force: true')), host.read('w/to')]).toEqual([['a?', 'a*', 'a'], 'new'])
  fs.linkSync(host.at('to'), host.at('from'))
  expect(await host.thrice(sls('force: true'))).toEqual(['a?', 'a*', 'a'])
  expect(fs.readdirSync(host.at(''))).toEqual(['outside', 'to'])
})

test('recurse gives files dir_mode unless they have their own, and stops at max_depth', async () => {
  const host = withTree({ 'w/d/a': '', 'w/d/sub/b': '', 'w/d/sub/deep/c': '' })
  const untouched = ['d/sub/deep', 'd/sub/deep/c'].map(host.modeOf)
  await host.applyText('$DIR/w/d: {file.directory: [dir_mode: 701, recurse: [mode], max_depth: 1]}')
  expect(['d/a', 'd/sub', 'd/sub/b', 'd/sub/deep', 'd/sub/deep/c'].map(host.modeOf)).toEqual([
    '701',
    '701',
    '701',
    ...untouched,
  ])
})

test('file.directory takes a link to a directory for one, and with force replaces only the link', async () => {
  const host = withTree({}, { link: 'outside' })
  expect(brief(await host.applyText('a: {file.directory: [name: $DIR/w/link]}'))).toBe('a')
  expect(await host.thrice('a: {file.directory: [name: $DIR/w/link, force: true]}')).toEqual(['a?', 'a*', 'a'])
  expect([fs.lstatSync(host.at('link')).isDirectory(), host.read('w/outside/secret')]).toEqual([true, 'secret'])
})

test('file.recurse leaves the mode of a directory that is only on the way, and names a link that it replaces', async () => {
  const host = withTree(
    { 'salt/top/etc/app/a': 'a', 'salt/top/new/deep/b': '', 'w/d/etc/app/b': '' },
    { 'd/etc/app/a': 'b' },
  )
  const untouched = ['d', 'd/etc'].map(host.modeOf)
  const [result] = await host.applyText('$DIR/w/d: {file.recurse: [source: salt://top, dir_mode: 701]}')
  expect(['d', 'd/etc', 'd/etc/app', 'd/new'].map(host.modeOf)).toEqual([...untouched, '701', '701'])
  expect([result?.comment, host.read('w/d/etc/app/b')]).toEqual([expect.stringMatching(/link .*app.a gives way/), ''])
})

test('a path that goes up from a link is refused, where cancelling the two would name another file', async () => {
  const host = withTree({ 'w/releases/1/a': '', 'w/releases/old': '', 'w/old': '' }, { current: 'releases/1' })
  const path = `${host.at('current')}/../old`
  const before = snapshot(host.at(''))
  const advice = expect.stringMatching(/goes up from a link. Write .*releases.old instead/)
  for (const state of ['absent: []', 'managed: [contents: a]'])
    expect(await host.applyText(`${path}: {file.${state}}`)).toMatchObject([{ result: false, comment: advice }])
  expect([await host.failure('file.remove', path), snapshot(host.at(''))]).toEqual([advice, before])
  await host.applyText('$DIR/w/releases/1/../old: {file.absent: []}')
  expect(pathsIn(host.at('releases'))).toEqual(['1', '1/a'])
})

test('file.pruned removes only empty directories that are old enough', async () => {
  const host = withTree({ 'w/d/full/a': '' })
  for (const path of ['d/old/older', 'd/new']) fs.mkdirSync(host.at(path), { recursive: true })
  for (const path of ['d/old/older', 'd/old', 'd/full']) fs.utimesSync(host.at(path), 1, 1)
  expect(await host.thrice('a: {file.pruned: [name: $DIR/w/d, ignore_errors: true, older_than: 2]}')).toEqual([
    'a?',
    'a*',
    'a',
  ])
  expect(pathsIn(host.at('d'))).toEqual(['full', 'full/a', 'new'])
})

test('the functions copy and remove without following a link', async () => {
  const host = withTree(
    { 'w/from/sub/secret': 'new', 'w/from/a': 'a', 'w/to/old': '' },
    { 'to/sub': '../outside', 'to/a': '../outside/secret' },
  )
  const before = snapshot(host.at('outside'))
  const words = [host.at('from'), host.at('to'), 'recurse=True']
  expect(await host.failure('file.copy', ...words)).toContain('is a link, where a directory is wanted')
  expect(
    await host.failure('file.copy', host.at('from'), host.at('from/sub'), 'recurse=True', 'remove_existing=True'),
  ).toContain('lies within')
  await host.value('file.remove', `${host.at('to/sub')}/`)
  await host.value('file.copy', ...words)
  expect([pathsIn(host.at('to')), snapshot(host.at('outside'))]).toEqual([['a', 'old', 'sub', 'sub/secret'], before])
})

const onLinux = test.runIf(process.platform === 'linux')

onLinux('a walk stays in its tree when the directory that it is in becomes a link', async () => {
  const host = withTree({ 'w/d/sub/a': '', 'w/d/sub/secret': '' })
  const before = snapshot(host.at('outside'))
  await HeldDirectory.open(fs.realpathSync(host.at('d')), (top) =>
    walk(top, async ({ directory, name }) => {
      if (name === 'a') {
        fs.renameSync(host.at('d/sub'), host.at('d/moved'))
        fs.symlinkSync('../outside', host.at('d/sub'))
      }
      if (name === 'secret') await directory.setOwnership(name, { mode: 0o777 })
    }),
  )
  expect([host.modeOf('d/moved/secret'), snapshot(host.at('outside'))]).toEqual(['777', before])
})

onLinux.each([
  'file.directory: [dir_mode: 777, file_mode: 666, recurse: [mode]]',
  'file.directory: [clean: true]',
  'file.absent: []',
  'file.recurse: [source: salt://tree, dir_mode: 777, clean: true]',
  'archive.extracted: [source: salt://tree.tar, overwrite: true]',
])('%s stays in its tree while a link is swapped in and out', async (state) => {
  const host = withTree({ 'salt/tree/sub/secret': 'new' })
  execFileSync('tar', ['-cf', '../tree.tar', 'sub/secret'], { cwd: join(host.dir, 'salt/tree') })
  const before = snapshot(host.at('outside'))
  for (let round = 0; round < 8; round++) {
    const at = (name: string) => host.at(`d${round}/${name}`)
    host.write({ [`w/d${round}/sub/secret`]: '' })
    let isRunning = true
    const run = host.applyText(`${at('')}: {${state}}`).finally(() => {
      isRunning = false
    })
    // Each round swaps at another pace, so that the link comes between other steps.
    for (let turn = 0; isRunning; turn++) {
      try {
        if (turn % (round + 1) > 0) continue
        if (fs.lstatSync(at('sub')).isSymbolicLink()) {
          fs.unlinkSync(at('sub'))
          fs.renameSync(host.at(`aside${round}`), at('sub'))
        } else {
          fs.renameSync(at('sub'), host.at(`aside${round}`))
          fs.symlinkSync('../outside', at('sub'))
        }
      } catch {
        // The state has removed or replaced it.
      } finally {
        await setImmediate()
      }
    }
    await run
  }
  expect(snapshot(host.at('outside'))).toEqual(before)
})
