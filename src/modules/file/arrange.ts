// The functions of `file` that make, move and remove paths, and set their owners and modes.
import { constants, existsSync } from 'node:fs'
import * as fs from 'node:fs/promises'
import { basename, dirname, join, resolve, sep } from 'node:path'
import { MusterError } from '../../base/errors.ts'
import { flag, integer, number, octal, text } from '../../functions/params.ts'
import { isId, requireGroup, requireUser } from '../../os/accounts.ts'
import { chunksOf } from '../../os/files/content.ts'
import { isDirectory, makeDirectories } from '../../os/files/directories.ts'
import { atEntry, draftName, holdPath } from '../../os/files/held-directory.ts'
import { look, realPath, realPlace } from '../../os/files/real-path.ts'
import { replaceAt } from '../../os/files/replace-file.ts'
import { declare, type FunctionContext } from '../context.ts'
import { copyTree, moveTree, refuseOverlap, removeTree } from './move-tree.ts'
import { absolutePath, plainPath } from './path.ts'
import { prune } from './prune.ts'

const path = absolutePath()
const no = flag().default(false)
const ownership = { user: text().optional(), group: text().optional(), mode: octal().optional() }

/** An id of -1 leaves the user or the group unchanged. */
async function idsOf(
  { user, group }: { user?: string; group?: string },
  context: FunctionContext,
): Promise<[number, number]> {
  const idOf = async (name: string | undefined, lookUp: (name: string) => Promise<number>) =>
    !name ? -1 : isId(name) ? Number(name) : lookUp(name)
  return [
    await idOf(user, async (name) => (await requireUser(name, context)).uid),
    await idOf(group, async (name) => (await requireGroup(name, context)).gid),
  ]
}

export const chown = declare({
  name: 'file.chown',
  help: "Set a file's owner and group.",
  params: { path, user: text(), group: text().optional() },
  async run(args, context) {
    const ids = await idsOf(args, context)
    await holdPath(await realPath(args.path), ({ address }) => fs.chown(address, ...ids))
    return null
  },
})

export const chgrp = declare({
  name: 'file.chgrp',
  help: "Set a file's group.",
  params: { path, group: text() },
  run: (args, context) => chown.run({ ...args, user: '' }, context),
})

export const setMode = declare({
  name: 'file.set_mode',
  help: "Set a file's mode.",
  params: { path, mode: octal() },
  async run({ path, mode }) {
    await holdPath(await realPath(path), ({ address }) => fs.chmod(address, mode))
    return mode.toString(8).padStart(4, '0')
  },
})

export const mkdir = declare({
  name: 'file.mkdir',
  help: 'Make a directory and its parents. Those that are new get the owner and mode.',
  params: { dir_path: path, ...ownership },
  async run({ dir_path, mode, ...owner }, context) {
    const ids = await idsOf(owner, context)
    const real = await realPath(plainPath(dir_path))
    const first = await makeDirectories(real)
    for (let dir = real; first && dir.length >= first.length; dir = dirname(dir)) {
      await holdPath(dir, async ({ address }) => {
        if (owner.user || owner.group) await fs.chown(address, ...ids)
        if (mode !== undefined) await fs.chmod(address, mode)
      })
    }
    return true
  },
})

export const makedirs = declare({
  name: 'file.makedirs',
  help: 'Make the directory that would hold a path. End the path with / to make it a directory itself.',
  params: { path, ...ownership },
  async run({ path, ...options }, context) {
    await mkdir.run({ dir_path: path.endsWith('/') || path.endsWith(sep) ? path : dirname(path), ...options }, context)
    return null
  },
})

export const touch = declare({
  name: 'file.touch',
  help: 'Make a file if it is missing, and set its times, in seconds since 1970.',
  params: { name: path, atime: number().optional(), mtime: number().optional() },
  async run({ name, atime, mtime }) {
    await atEntry(await realPath(name), async (directory, own) => {
      const flags = constants.O_WRONLY | constants.O_CREAT | constants.O_NOFOLLOW
      if (!existsSync(directory.at(own))) await (await fs.open(directory.at(own), flags)).close()
      await fs.lutimes(directory.at(own), atime ?? new Date(), mtime ?? new Date())
    })
    return true
  },
})

export const remove = declare({
  name: 'file.remove',
  help: 'Remove a file, or a directory with all in it. Returns False if there was none.',
  params: { path },
  async run({ path }) {
    const real = await realPlace(plainPath(path))
    const found = await look(real)
    if (found) await removeTree(real)
    return found !== null
  },
})

export const rmdir = declare({
  name: 'file.rmdir',
  help: 'Remove an empty directory, and with recurse those in it. older_than is in days.',
  params: { path, recurse: no, verbose: no, older_than: integer().optional() },
  async run({ path, verbose, ...options }) {
    const real = await realPlace(plainPath(path))
    if (!(await look(real))?.isDirectory()) throw new MusterError('failed', `${path}: no such directory.`)
    const { deleted, errors } = await prune(real, options)
    if (verbose) return { deleted, errors, result: errors.length === 0 }
    if (errors[0]) throw new MusterError('failed', `${errors[0].join(': ')}.`)
    return deleted.length > 0
  },
})

export const symlink = declare({
  name: 'file.symlink',
  help: 'Make path a symbolic link to src. With force, replace a file or link that is there.',
  params: { src: text(), path, force: no },
  async run({ src, path, force }) {
    if ((await fs.readlink(path).catch(() => null)) === src) return true
    await atEntry(await realPlace(path), async (directory, name) => {
      if (!force) return fs.symlink(src, directory.at(name))
      if (resolve(directory.path, src) === join(directory.path, name))
        throw new MusterError('usage', `${path} would be a link to itself.`)
      const draft = draftName()
      await fs.symlink(src, directory.at(draft))
      await fs.rename(directory.at(draft), directory.at(name)).finally(() => directory.remove(draft))
    })
    return true
  },
})

export const link = declare({
  name: 'file.link',
  help: 'Make path a hard link to src.',
  params: { src: path, path },
  run: ({ src, path }) => fs.link(src, path).then(() => true),
})

export const rename = declare({
  name: 'file.rename',
  help: 'Rename a path within one file system.',
  params: { src: path, dst: path },
  run: ({ src, dst }) => fs.rename(src, dst).then(() => true),
})

export const move = declare({
  name: 'file.move',
  help: 'Move a path, into dst if that is a directory, and across file systems too.',
  params: { src: path, dst: path },
  async run({ src, dst }, { signal }) {
    const source = await realPlace(plainPath(src))
    const target = await realPlace((await isDirectory(dst)) ? join(dst, basename(source)) : plainPath(dst))
    if (source !== target) await moveTree(source, target, { signal })
    return { result: true, comment: `'${src}' moved to '${dst}'` }
  },
})

export const copy = declare({
  name: 'file.copy',
  help: 'Copy a file, or with recurse a directory, keeping its owner and mode.',
  params: { src: path, dst: path, recurse: no, remove_existing: no },
  async run({ src, dst, recurse, remove_existing }, { signal }) {
    const source = await realPath(src)
    const stats = await fs.stat(source)
    const isRoot = process.geteuid?.() === 0
    const top = { mode: stats.mode, ...(isRoot && { uid: stats.uid, gid: stats.gid }) }
    if (!stats.isDirectory()) {
      if (stats.isFIFO()) throw new MusterError('failed', `${src} is a named pipe, not a file.`)
      const target = await realPath(dst)
      await holdPath(source, ({ address }) => replaceAt(target, chunksOf(address, signal), { ...top, isEdit: true }))
      return true
    }
    if (!recurse) throw new MusterError('usage', `${src} is a directory. Copy it with recurse=True.`)
    const target = await (remove_existing ? realPlace : realPath)(plainPath(dst))
    refuseOverlap(source, target)
    await makeDirectories(dirname(target))
    const owner = isRoot ? { uid: 0, gid: process.getegid?.() } : {}
    await copyTree(source, target, { signal, top, owner, merges: !remove_existing })
    return true
  },
})
