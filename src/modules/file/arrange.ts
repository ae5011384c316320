// The functions of `file` that make, move and remove paths, and set their owners and modes.
import { existsSync } from 'node:fs'
import * as fs from 'node:fs/promises'
import { basename, dirname, join, parse, resolve, sep } from 'node:path'
import { codeOf, MusterError } from '../../core/errors.ts'
import { flag, number, octal, text } from '../../core/params.ts'
import { declare, type FunctionContext } from '../context.ts'
import { requireGroup, requireUser } from '../host/accounts.ts'
import { isDirectory, makeDirectories } from '../host/directories.ts'
import { absolutePath } from './path.ts'

const path = absolutePath()
const no = flag().default(false)
const ownership = { user: text().optional(), group: text().optional(), mode: octal().optional() }
const AS_IS = { recursive: true, verbatimSymlinks: true, preserveTimestamps: true }

/** -1 leaves that part as it is. */
async function idsOf(
  { user, group }: { user?: string; group?: string },
  context: FunctionContext,
): Promise<[number, number]> {
  const idOf = async (name: string | undefined, lookUp: (name: string) => Promise<number>) =>
    !name ? -1 : /^\d+$/.test(name) ? Number(name) : lookUp(name)
  return [
    await idOf(user, async (name) => (await requireUser(name, context)).uid),
    await idOf(group, async (name) => (await requireGroup(name, context)).gid),
  ]
}

export const chown = declare({
  name: 'file.chown',
  help: "Set a file's owner and group.",
  params: { path, user: text(), group: text().optional() },
  run: async (args, context) => fs.chown(args.path, ...(await idsOf(args, context))).then(() => null),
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
  run: ({ path, mode }) => fs.chmod(path, mode).then(() => mode.toString(8).padStart(4, '0')),
})

export const mkdir = declare({
  name: 'file.mkdir',
  help: 'Make a directory and its parents. Those that are new get the owner and mode.',
  params: { dir_path: path, ...ownership },
  async run({ dir_path, mode, ...owner }, context) {
    const ids = await idsOf(owner, context)
    const first = await makeDirectories(resolve(dir_path))
    for (let dir = resolve(dir_path); first && dir.length >= first.length; dir = dirname(dir)) {
      if (owner.user || owner.group) await fs.chown(dir, ...ids)
      if (mode !== undefined) await fs.chmod(dir, mode)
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
    if (!existsSync(name)) await fs.appendFile(name, '')
    await fs.utimes(name, atime ?? new Date(), mtime ?? new Date())
    return true
  },
})

async function removeTree(target: string): Promise<void> {
  if (resolve(target) === parse(resolve(target)).root)
    throw new MusterError('usage', `${target} is the root directory, and is never removed.`)
  await fs.rm(resolve(target), { recursive: true, force: true })
}

export const remove = declare({
  name: 'file.remove',
  help: 'Remove a file, or a directory with all in it. Returns False if there was none.',
  params: { path },
  async run({ path }) {
    const found = await fs.lstat(path).catch((error) => (codeOf(error) === 'ENOENT' ? null : Promise.reject(error)))
    if (found) await removeTree(path)
    return found !== null
  },
})

export const rmdir = declare({
  name: 'file.rmdir',
  help: 'Remove an empty directory.',
  params: { path },
  run: ({ path }) => fs.rmdir(path).then(() => true),
})

export const symlink = declare({
  name: 'file.symlink',
  help: 'Make path a symbolic link to src. With force, replace a file or link that is there.',
  params: { src: text(), path, force: no },
  async run({ src, path, force }) {
    if ((await fs.readlink(path).catch(() => null)) === src) return true
    if (force) await fs.rm(path, { force: true })
    return fs.symlink(src, path).then(() => true)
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
  async run({ src, dst }) {
    const target = (await isDirectory(dst)) ? join(dst, basename(src)) : dst
    await fs.rename(src, target).catch(async (error) => {
      if (codeOf(error) !== 'EXDEV') throw error
      await fs.cp(src, target, AS_IS)
      await removeTree(src)
    })
    return { result: true, comment: `'${src}' moved to '${dst}'` }
  },
})

export const copy = declare({
  name: 'file.copy',
  help: 'Copy a file, or with recurse a directory, keeping its owner and mode.',
  params: { src: path, dst: path, recurse: no, remove_existing: no },
  async run({ src, dst, recurse, remove_existing }) {
    const source = await fs.stat(src)
    if (source.isDirectory()) {
      if (!recurse) throw new MusterError('usage', `${src} is a directory. Copy it with recurse=True.`)
      if (join(resolve(src), sep).startsWith(join(resolve(dst), sep)))
        throw new MusterError('usage', `${src} lies within ${dst}.`)
      if (remove_existing) await removeTree(dst)
      await makeDirectories(dirname(dst))
      await fs.cp(src, dst, AS_IS)
    } else await fs.copyFile(src, dst)
    if (process.getuid?.() === 0) await fs.chown(dst, source.uid, source.gid)
    await fs.chmod(dst, source.mode)
    return true
  },
})
