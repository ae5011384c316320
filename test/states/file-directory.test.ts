// How far the owner and the mode of `file.directory` and `file.recurse` reach, and what makes way for a directory.
import { expect, test } from 'vitest'
import { me, other, preparedHost } from './prepared-host.ts'

const TREE = 'mkdir -p d/sub/deep; touch d/a d/sub/b d/sub/deep/c'
const ALL = 'd d/a d/sub d/sub/b d/sub/deep'
const [MINE, OTHERS] = [`${me.uid}:${me.gid}`, `${other.uid}:${other.gid}`]
const OWNER = `user: ${other.uid}, group: ${other.gid}`

test.each([
  ['', '711 644 755 644 755'],
  ['recurse: [mode]', '711 600 711 600 711'],
  ['recurse: [mode, silent]', '711 600 711 600 711'],
  ['recurse: [mode, ignore_files]', '711 644 711 644 711'],
  ['recurse: [mode, ignore_dirs]', '711 600 755 600 755'],
  ['recurse: [mode], max_depth: 0', '711 600 755 644 755'],
  ['recurse: [mode], children_only: true', '755 600 711 600 711'],
  ['recurse: [mode], follow_symlinks: true', '711 600 711 600 711'],
  [`recurse: [group], group: ${me.gid}`, '711 644 755 644 755'],
])('with "%s" the modes are %s', async (args, modes) => {
  const host = preparedHost(`${TREE}; ln -s sub d/link`)
  await host.converges(`file.directory: [name: $W/d, dir_mode: 711, file_mode: 600, ${args}]`)
  expect(host.modes(ALL)).toBe(modes)
})

test.each([
  ['mode', MINE],
  ['user', `${other.uid}:${me.gid}`],
  ['group', `${me.uid}:${other.gid}`],
  ['user, group', OTHERS],
])('recurse: [%s] hands down only that', async (keys, below) => {
  const host = preparedHost(`${TREE}; touch outside; ln -s ../outside d/link`)
  await host.converges(`file.directory: [name: $W/d, ${OWNER}, mode: 750, recurse: [${keys}]]`)
  expect(host.owners('d d/sub d/sub/deep/c d/link outside')).toBe(`${OTHERS} ${below} ${below} ${below} ${MINE}`)
})

test('recurse finds the one wrong file below directories that are right', async () => {
  const host = preparedHost(`${TREE}; chmod 666 d/sub/deep/c`)
  await host.converges('file.directory: [name: $W/d, dir_mode: 755, file_mode: 644, recurse: [mode]]')
  expect(host.modes('d/sub/deep/c')).toBe('644')
})

test('silent still reports that something changed below', async () => {
  const state = 'file.directory: [name: $W/d, file_mode: 600, recurse: [mode, silent]]'
  expect(await preparedHost(TREE).converges(state)).toEqual({ recursion: 'Changes silenced' })
})

test('follow_symlinks refuses a link out of the tree as deep as the state reaches, and no deeper', async () => {
  const host = preparedHost(`${TREE}; ln -s ../.. d/sub/out`)
  const state = (depth: number) =>
    `file.directory: [name: $W/d, file_mode: 600, recurse: [mode], follow_symlinks: true, max_depth: ${depth}]`
  await host.fails(state(1), 'leads out of')
  await host.converges(state(0))
})

test('a new directory and its new parents get the owner and the mode, also with children_only', async () => {
  const host = preparedHost()
  await host.converges(`file.directory: [name: $W/a/b, ${OWNER}, mode: 2770, makedirs: true, children_only: true]`)
  expect([host.modes('a a/b'), host.owners('. a a/b')]).toEqual(['2770 2770', `${MINE} ${OTHERS} ${OTHERS}`])
})

test.each([
  ['name: $W/d/a', 'is no directory'],
  ['name: $W/link, allow_symlink: false', 'is no directory'],
  ['name: $W/none/d', 'makedirs'],
  ['name: $W/d, clean: true, max_depth: 0', 'only one of'],
  ['name: $W/d, mode: 700, recurse: [mode, ignore_files, ignore_dirs]', 'cannot have both'],
  ['name: $W/d, mode: 700, recurse: [group]', 'no group is given'],
  ['name: $W/d, clean: true, group: no-such-group', 'does not exist'],
])('file.directory with %s fails', (args, cause) =>
  preparedHost(`${TREE}; ln -s d link`).fails(`file.directory: [${args}]`, cause),
)

test.each([
  ['force: true', 'x', ':'],
  ['backupname: $W/old', 'old x', ':'],
  ['backupname: $W/old, force: true', 'old x', 'mkdir old; touch old/older'],
])('with %s a file makes way for a directory', async (args, paths, more) => {
  const host = preparedHost(`echo precious > x; ${more}`)
  await host.converges(`file.directory: [name: $W/x, ${args}]`)
  expect(host.paths()).toBe(paths)
  if (paths !== 'x') expect(host.text('old')).toBe('precious\n')
})

const SITE = { 'salt/site/a': 'new', 'salt/site/sub/run': 'new' }

test.each([
  ['dir_mode: 750, file_mode: 640', '750 640 750 640', 'new'],
  ['dir_mode: 750, file_mode: keep', '750 604 750 711', 'new'],
  ['dir_mode: 750, file_mode: 640, replace: false', '750 640 750 640', 'old\n'],
])('file.recurse with %s gives the modes %s', async (args, modes, content) => {
  const host = preparedHost('mkdir d; echo old > d/a; cd ../salt/site; chmod 604 a; chmod 711 sub/run', SITE)
  await host.converges(`file.recurse: [name: $W/d, source: salt://site, ${OWNER}, keep_source: false, ${args}]`)
  expect([host.modes('d d/a d/sub d/sub/run'), host.text('d/a'), host.text('d/sub/run')]).toEqual([
    modes,
    content,
    'new',
  ])
  expect([host.owners('d/a d/sub'), host.read('salt/site/a')]).toEqual([`${OTHERS} ${OTHERS}`, 'new'])
})

test.each(['show_changes', 'show_diff'])('file.recurse with %s: False shows no content', async (key) => {
  const host = preparedHost('mkdir d; echo hunter2 > d/a', SITE)
  const changes = await host.converges(`file.recurse: [name: $W/d, source: salt://site, ${key}: false]`)
  expect(JSON.stringify(changes)).not.toContain('hunter2')
})

test('file.recurse replaces a file by a link only with force_symlinks, and corrects a link', async () => {
  const host = preparedHost('mkdir d; echo mine > d/link; ln -s a ../salt/site/link', SITE)
  const state = (more = '') => `file.recurse: [name: $W/d, source: salt://site, keep_symlinks: true, ${more}]`
  await host.fails(state('clean: true'), 'force_symlinks')
  await host.converges(state('force_symlinks: true'))
  host.sh('ln -sf sub/run d/link')
  await host.converges(state())
  expect(host.sh('readlink d/link')).toBe('a\n')
})

test('file.recurse never replaces a file at its own name', () =>
  preparedHost('echo precious > d', SITE).fails(
    'file.recurse: [name: $W/d, source: salt://site, clean: true]',
    'where a directory is wanted',
  ))
