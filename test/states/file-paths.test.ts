// The states of one path: links, times, presence and empty directories.
import { statSync } from 'node:fs'
import { expect, test } from 'vitest'
import { brief } from './masterless.ts'
import { me, other, preparedHost } from './prepared-host.ts'

const TREE = 'mkdir -p dir/empty; echo precious > file; touch target; ln -s target link'

test.each([
  ['symlink: [name: $W/file, target: target]', 'is no link'],
  ['symlink: [name: $W/dir, target: target]', 'is no link'],
  ['symlink: [name: $W/dir, target: target, atomic: true]', 'is no link'],
  ['symlink: [name: $W/file, target: $W/file, force: true]', 'would go with'],
  ['symlink: [name: $W/target, target: link, force: true]', 'would go with'],
  ['symlink: [name: $W/none/link, target: target]', 'makedirs'],
  ['touch: [name: $W/none/file]', 'makedirs'],
  ['pruned: [name: $W/dir]', 'Failed to remove'],
  ['pruned: [name: $W/link]', 'is a link'],
  ['exists: [name: $W/none]', 'does not exist'],
  ['missing: [name: $W/file]', 'exists'],
])('file.%s fails', (state, cause) => preparedHost(TREE).fails(`file.${state}`, cause))

test.each([
  'symlink: [name: $W/link, target: ./target/]',
  'pruned: [name: $W/file]',
  'exists: [name: $W/file]',
  'missing: [name: $W/none]',
])('file.%s has nothing to do', (state) => preparedHost(TREE).holds(`file.${state}`))

test.each([
  ['file', 'atomic: true', 'dir dir/empty file link target'],
  ['link', 'backupname: old', 'dir dir/empty file link target'],
  ['dir', 'backupname: old, disallow_copy_and_unlink: true', 'dir file link old old/empty target'],
  ['dir', 'backupname: file, force: true', 'dir file file/empty link target'],
  ['new/link', 'makedirs: true', 'dir dir/empty file link new new/link target'],
])('a link is put at %s with %s', async (name, args, paths) => {
  const host = preparedHost(TREE)
  await host.converges(`file.symlink: [name: $W/${name}, target: elsewhere, ${args}]`)
  expect([host.sh(`readlink ${name}`), host.paths()]).toEqual(['elsewhere\n', paths])
})

test('a target that goes up out of a link is not the one that it would be without the link', async () => {
  await preparedHost(TREE).converges('file.symlink: [name: $W/link, target: dir/../target]')
})

test.skipIf(other.gid === me.gid).each(['link', 'new'])(
  'the link %s gets the owner, and not its target',
  async (name) => {
    const host = preparedHost(TREE)
    await host.converges(`file.symlink: [name: $W/${name}, target: target, user: ${other.uid}, group: ${other.gid}]`)
    await host.converges(`file.symlink: [name: $W/second, target: target, group: ${other.gid}]`)
    expect(host.owners(`${name} second target`)).toBe(
      `${other.uid}:${other.gid} ${me.uid}:${other.gid} ${me.uid}:${me.gid}`,
    )
  },
)

test.each([
  [100, 300],
  [300, 200],
])('file.touch sets the times %i and %i when only one differs', async (atime, mtime) => {
  const host = preparedHost(TREE)
  await host.apply('file.touch: [name: $W/file, atime: 100, mtime: 200]')
  expect(brief(await host.apply(`file.touch: [name: $W/file, atime: ${atime}, mtime: ${mtime}]`))).toBe('a*')
  expect(statSync(host.at('file'))).toMatchObject({ atimeMs: atime * 1000, mtimeMs: mtime * 1000, size: 9 })
})

test.each([
  ['name: $W/dir/empty', 'dir file link target'],
  ['name: $W/dir, recurse: true', 'file link target'],
])('file.pruned with %s leaves %s', async (args, paths) => {
  const host = preparedHost(TREE)
  await host.converges(`file.pruned: [${args}]`)
  expect(host.paths()).toBe(paths)
})
