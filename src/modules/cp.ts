// Files from the file server, the web and `muster cp`, and back to a master.
import { createHash } from 'node:crypto'
import { realpath, rm, stat } from 'node:fs/promises'
import { dirname, isAbsolute, join, posix } from 'node:path'
import * as v from 'valibot'
import { MusterError } from '../base/errors.ts'
import { textIfUtf8 } from '../base/text-if-utf8.ts'
import { flag, integer, listOf, param, text } from '../functions/params.ts'
import { type Chunks, chunksOf, contentOf, verified } from '../os/files/content.ts'
import { isDirectory, makeDirectories } from '../os/files/directories.ts'
import { algorithmOf } from '../os/files/hashes.ts'
import { refuseLinkOut } from '../os/files/real-path.ts'
import { replaceFile } from '../os/files/replace-file.ts'
import {
  complete,
  type LinkTest,
  type Listing,
  leavesRoots,
  mayHold,
  parseSaltUrl,
  pathParts,
  RECEIVE,
} from '../protocol/files.ts'
import { Content } from '../protocol/names.ts'
import { isDict, type Value } from '../value/value.ts'
import { declare, type FunctionContext } from './context.ts'
import { isWebAddress, nameOf, openSource, readSource } from './shared/source.ts'

const saltenv = text().default('base')
/** Accepted for Salt's scripts. */
const gzip = integer().optional()

const absolutePath = () =>
  param('an absolute path', true, (value) => (typeof value === 'string' && isAbsolute(value) ? value : undefined))

const namesDirectory = async (path: string) => /[\\/]$/.test(path) || (await isDirectory(path))

const rereadable = (chunks: () => Chunks): Chunks => ({
  [Symbol.asyncIterator]: () => chunks()[Symbol.asyncIterator](),
})

function served(url: string, saltenv: string): { parts: string[]; saltenv: string } {
  const found = parseSaltUrl(url, saltenv)
  if (!found) throw new MusterError('usage', `'${url}' is not on the file server. Begin it with salt://.`)
  return { parts: pathParts(found.path), saltenv: found.saltenv }
}

/** Where a copy goes when the caller gave no destination. */
function keptPath(url: string, saltenv: string, { settings }: FunctionContext): string {
  if (isWebAddress(url)) {
    const folder = createHash('sha256').update(url).digest('hex').slice(0, 16)
    return join(settings.dataDir, 'files', '.web', folder, nameOf(url))
  }
  const file = served(url, saltenv)
  return join(settings.dataDir, 'files', ...pathParts(file.saltenv), ...file.parts)
}

interface Copy {
  path: string
  dest: string
  saltenv: string
  makedirs: boolean
  source_hash?: string
}

/** With no `dest`, the copy goes under the data directory, and a local file stays where it is. */
async function copy({ path, dest, saltenv, makedirs, source_hash }: Copy, context: FunctionContext): Promise<string> {
  if (dest && !isAbsolute(dest)) throw new MusterError('usage', `dest must be an absolute path, and '${dest}' is not.`)
  const { chunks } = await openSource(path, saltenv, context)
  if (!dest && !isWebAddress(path) && !parseSaltUrl(path)) return path.replace(/^file:\/\//i, '')
  const inside = dest && (await namesDirectory(dest))
  const target = inside ? join(dest, nameOf(path)) : dest || keptPath(path, saltenv, context)
  if (makedirs || !dest) await makeDirectories(dirname(target))
  else if (!(await isDirectory(dirname(target))))
    throw new MusterError('failed', `There is no directory ${dirname(target)}. Give makedirs=True to make it.`)
  await replaceFile(target, rereadable(source_hash ? () => checked(chunks(), source_hash) : chunks))
  return target
}

async function* checked(chunks: Chunks, sourceHash: string): Chunks {
  const expected = /^(?:\w+[=:])?([0-9a-f]+)$/.exec(sourceHash.toLowerCase())?.[1] ?? ''
  const algorithm = algorithmOf(expected)
  if (!algorithm) throw new MusterError('usage', 'source_hash must be a digest in hex, such as sha256=9f86d0...')
  const hash = createHash(algorithm)
  for await (const chunk of chunks) {
    hash.update(chunk)
    yield chunk
  }
  const found = hash.digest('hex')
  if (found !== expected) throw new MusterError('failed', `The file's ${algorithm} is ${found}, and not source_hash.`)
}

export const getFile = declare({
  name: 'cp.get_file',
  help: 'Copy a file from the file server, and return where it is now.',
  params: { path: text(), dest: text(), saltenv, makedirs: flag().default(false), gzip },
  run: (args, context) => copy(args, context),
})

export const getUrl = declare({
  name: 'cp.get_url',
  help: 'Copy a salt://, http://, https:// or file:// address, and return where it is now. With dest=None, return its content.',
  params: {
    path: text(),
    dest: param('a path, or None', true, (value) =>
      value === null || value === 'None' ? null : text().read(value)?.value,
    ).default(''),
    saltenv,
    makedirs: flag().default(false),
    source_hash: text().optional(),
  },
  run: async ({ dest, ...rest }, context) =>
    dest === null ? textIfUtf8(await readSource(rest.path, rest.saltenv, context)) : copy({ ...rest, dest }, context),
})

export const getFileStr = declare({
  name: 'cp.get_file_str',
  help: "Return a file's content.",
  params: { path: text(), saltenv },
  run: async ({ path, saltenv }, context) => textIfUtf8(await readSource(path, saltenv, context)),
})

/** The folder itself is made inside `dest`. */
async function copyFolder(url: string, dest: string, env: string, context: FunctionContext): Promise<string[]> {
  const { parts, saltenv } = served(url, env)
  const { files, dirs } = complete(await context.files.list(saltenv, parts.join('/')), saltenv)
  if (files.length + dirs.length === 0)
    throw new MusterError('failed', `${url} is empty, or is no folder of '${saltenv}'. See cp.list_master_dirs.`)
  const placeOf = (path: string) => dest && join(dest, ...pathParts(path).slice(Math.max(0, parts.length - 1)))
  if (dest) for (const path of [...dirs, ...files]) await refuseLinkOut(placeOf(path), placeOf(parts.join('/')))
  if (dest) for (const dir of dirs) await makeDirectories(placeOf(dir))
  const copies: string[] = []
  for (const file of files)
    copies.push(await copy({ path: `salt://${file}`, dest: placeOf(file), saltenv, makedirs: true }, context))
  return copies
}

export const getDir = declare({
  name: 'cp.get_dir',
  help: 'Copy a folder of the file server into dest, and list the copies.',
  params: { path: text(), dest: absolutePath(), saltenv, gzip },
  run: ({ path, dest, saltenv }, context) => copyFolder(path, dest, saltenv, context),
})

export const cacheFile = declare({
  name: 'cp.cache_file',
  help: 'Copy a file to under the data directory, and return its path there.',
  params: { path: text(), saltenv, source_hash: text().optional() },
  run: (args, context) => copy({ ...args, dest: '', makedirs: true }, context),
})

export const cacheFiles = declare({
  name: 'cp.cache_files',
  help: 'As cp.cache_file, for several.',
  params: { paths: listOf(text()), saltenv },
  run: ({ paths, saltenv }, context) =>
    Promise.all(paths.map((path) => copy({ path, saltenv, dest: '', makedirs: true }, context))),
})

export const cacheDir = declare({
  name: 'cp.cache_dir',
  help: 'As cp.cache_file, for every file in a folder of the file server.',
  params: { path: text(), saltenv },
  run: ({ path, saltenv }, context) => copyFolder(path, '', saltenv, context),
})

export const isCached = declare({
  name: 'cp.is_cached',
  help: "Return the path of this host's cached copy of a file, or an empty string.",
  params: { path: text(), saltenv },
  async run({ path, saltenv }, context) {
    const kept = keptPath(path, saltenv, context)
    if ((await stat(kept).catch(() => null))?.isFile()) return kept
    const file = parseSaltUrl(path, saltenv)
    return (file && (await context.files.held?.([file.path], file.saltenv))?.get(file.path)) ?? ''
  },
})

/** A skipped link is a notice for a person, but an error for a template, which would silently go on without it. */
async function listed(saltenv: string, folder: string, matters: LinkTest, context: FunctionContext): Promise<Listing> {
  const listing = await context.files.list(saltenv, folder)
  if (context.forStates) return complete(listing, saltenv, matters)
  for (const link of listing.outside?.filter(matters) ?? []) context.output(`${leavesRoots(link, saltenv).message}\n`)
  return listing
}

const listing = (name: string, kind: 'files' | 'dirs') =>
  declare({
    name,
    help: `List the file server's ${kind === 'files' ? 'files' : 'folders'} whose paths begin with prefix.`,
    params: { saltenv, prefix: text().default('') },
    async run({ saltenv, prefix }, context) {
      const start = prefix.replace(/^\/+|\/+$/g, '')
      const found = await listed(saltenv, posix.dirname(start), (link) => mayHold(link, start), context)
      return found[kind].filter((path) => path.startsWith(start))
    },
  })

export const listMaster = listing('cp.list_master', 'files')
export const listMasterDirs = listing('cp.list_master_dirs', 'dirs')

export const listStates = declare({
  name: 'cp.list_states',
  help: "List the file server's state files, by the names that state.apply takes.",
  params: { saltenv },
  async run({ saltenv }, context) {
    const { files } = await listed(saltenv, '', (link) => /(\.sls|\/)$/.test(link), context)
    const states = files.filter((path) => path.endsWith('.sls'))
    return [...new Set(states.map((path) => path.replace(/(\/init)?\.sls$/, '').replaceAll('/', '.')))].sort()
  },
})

export const envs = declare({
  name: 'cp.envs',
  help: "List the file server's environments.",
  params: {},
  run: (_, { files }) => files.environments(),
})

export const hashFile = declare({
  name: 'cp.hash_file',
  help: 'Return the SHA-256 of a file of the file server or of this host, or an empty string if there is none.',
  params: { path: text(), saltenv },
  async run({ path, saltenv }, { files, signal }) {
    const url = parseSaltUrl(path, saltenv)
    const local = path.replace(/^file:\/\//i, '')
    const content = url
      ? await files.hash(url.path, url.saltenv)
      : (await stat(local).catch(() => null))?.isFile() && (await contentOf(chunksOf(local, signal)))
    return content ? { hsum: content.hash, hash_type: 'sha256' } : ''
  },
})

export const push = declare({
  name: 'cp.push',
  help: 'Copy a file to a master that has file_recv on, which keeps it in minions/ID/files of its data directory.',
  params: {
    path: absolutePath(),
    keep_symlinks: flag().default(false),
    upload_path: text().optional(),
    remove_source: flag().default(false),
  },
  async run({ path, keep_symlinks, upload_path, remove_source }, { files }) {
    if (!(await stat(path)).isFile()) throw new MusterError('failed', `${path} is not a regular file.`)
    const name = upload_path ?? (keep_symlinks ? path : await realpath(path))
    await files.push(path, process.platform === 'win32' ? name.replace(/^\w:/, '').replaceAll('\\', '/') : name)
    if (remove_source) await rm(path)
    return true
  },
})

const Whole = v.pipe(v.bigint(), v.transform(Number))
/** A folder has no content. */
const Sent = v.array(
  v.object({
    name: v.string(),
    file: v.nullable(v.object({ hash: Content.entries.hash, size: Whole, mode: Whole })),
  }),
)

function asObjects(value: Value): unknown {
  if (Array.isArray(value)) return value.map(asObjects)
  return isDict(value) ? Object.fromEntries([...value].map(([key, item]) => [key, asObjects(item)])) : value
}

export const receive = declare({
  name: RECEIVE,
  help: 'Take the files that muster cp sends.',
  params: {
    sources: param('what muster cp sends', false, (value) => {
      const result = v.safeParse(Sent, asObjects(value))
      return result.success ? result.output : undefined
    }),
    dest: absolutePath(),
  },
  async run({ sources, dest }, { files, signal }) {
    const inside = sources.length > 1 || !sources[0]?.file || (await namesDirectory(dest))
    const written = new Map<string, boolean>()
    for (const parts of inside ? sources.map(({ name }) => pathParts(name)) : [])
      await refuseLinkOut(join(dest, ...parts), join(dest, ...parts.slice(0, 1)))
    for (const { name, file } of sources) {
      const target = inside ? join(dest, ...pathParts(name)) : dest
      await makeDirectories(file ? dirname(target) : target)
      if (!file) continue
      const local = await files.fetchSent({ hash: file.hash, size: file.size })
      await replaceFile(
        target,
        rereadable(() => verified(chunksOf(local, signal), file)),
        { mode: file.mode },
      )
      written.set(target, true)
    }
    return written
  },
})
