import { constants, type Stats } from 'node:fs'
import * as fs from 'node:fs/promises'
import * as paths from 'node:path'
import { MusterError } from '../../base/errors.ts'
import { globToRegExp } from '../../base/glob.ts'
import { textIfUtf8 } from '../../base/text-if-utf8.ts'
import { flag, integer, oneOf, oneOfAnyCase, rest, text } from '../../functions/params.ts'
import { findGroup, findUser } from '../../os/accounts.ts'
import { algorithmOf, HASHES, hashFile } from '../../os/files/hashes.ts'
import { walk } from '../../os/files/walk.ts'
import { OUTPUT_MAX_BYTES } from '../../os/processes/capture.ts'
import { Float } from '../../value/value.ts'
import { declare, type FunctionContext } from '../context.ts'
import { readBounded } from './edit-text.ts'
import { ageTest, isWithin, sizeTest } from './find-ranges.ts'
import { absolutePath } from './path.ts'

const path = absolutePath()
const follow_symlinks = flag().default(true)
const statOf = (file: string, follow: boolean) => (follow ? fs.stat(file) : fs.lstat(file))

const test = (name: string, help: string, follow: boolean, holds: (stats: Stats) => boolean) =>
  declare({
    name,
    help,
    params: { path: text() },
    run: ({ path: given }) => statOf(path.read(given)?.value ?? given, follow).then(holds, () => false),
  })

export const fileExists = test('file.file_exists', 'Return whether a path is a file.', true, (stats) => stats.isFile())
export const directoryExists = test('file.directory_exists', 'Return whether a path is a directory.', true, (stats) =>
  stats.isDirectory(),
)
export const isLink = test('file.is_link', 'Return whether a path is a symbolic link.', false, (stats) =>
  stats.isSymbolicLink(),
)

const isWindows = process.platform === 'win32'
const userName = async (uid: number, context: FunctionContext) =>
  (!isWindows && (await findUser(uid, context))?.name) || uid
const groupName = async (gid: number, context: FunctionContext) =>
  (!isWindows && (await findGroup(gid, context))?.name) || gid
const modeOf = ({ mode }: Stats) => (mode & 0o7777).toString(8).padStart(4, '0')

const attribute = (
  name: string,
  what: string,
  pick: (stats: Stats, context: FunctionContext) => Promise<string | number> | string | number,
) =>
  declare({
    name,
    help: `Return a file's ${what}.`,
    params: { path, follow_symlinks },
    run: async (args, context) => pick(await statOf(args.path, args.follow_symlinks), context),
  })

export const getMode = attribute('file.get_mode', 'mode', modeOf)
export const getUid = attribute('file.get_uid', 'uid', ({ uid }) => uid)
export const getGid = attribute('file.get_gid', 'gid', ({ gid }) => gid)
export const getUser = attribute('file.get_user', 'owner', ({ uid }, context) => userName(uid, context))
export const getGroup = attribute('file.get_group', 'group', ({ gid }, context) => groupName(gid, context))

export const getHash = declare({
  name: 'file.get_hash',
  help: "Return a file's hash.",
  params: { path, form: oneOfAnyCase(...HASHES).default('sha256') },
  run: ({ path, form }, context) => hashFile(path, form, context.signal),
})

export const getSum = declare({ ...getHash, name: 'file.get_sum', help: 'The same as file.get_hash.' })

export const checkHash = declare({
  name: 'file.check_hash',
  help: 'Return whether a file has a hash, given bare or as sha256=HEX.',
  params: { path, file_hash: text() },
  async run({ path, file_hash }, context) {
    const hex = file_hash.replace(/^\w+[=:]/, '').toLowerCase()
    const form = algorithmOf(hex)
    if (!form) throw new MusterError('usage', `file_hash has the length of none of ${HASHES.join(', ')}.`)
    return (await hashFile(path, form, context.signal)) === hex
  },
})

const TYPES: Record<number, [name: string, letter: string]> = {
  [constants.S_IFREG]: ['file', 'f'],
  [constants.S_IFDIR]: ['dir', 'd'],
  [constants.S_IFLNK]: ['link', 'l'],
  [constants.S_IFCHR]: ['char', 'c'],
  [constants.S_IFBLK]: ['block', 'b'],
  [constants.S_IFIFO]: ['pipe', 'p'],
  [constants.S_IFSOCK]: ['socket', 's'],
}

export const stats = declare({
  name: 'file.stats',
  help: "Return a file's type, owner, mode, size and times.",
  params: { path, hash_type: oneOfAnyCase(...HASHES).optional(), follow_symlinks },
  async run({ path, hash_type, follow_symlinks }, context) {
    const found = await statOf(path, follow_symlinks)
    return {
      inode: found.ino,
      uid: found.uid,
      gid: found.gid,
      group: await groupName(found.gid, context),
      user: await userName(found.uid, context),
      atime: new Float(found.atimeMs / 1000),
      mtime: new Float(found.mtimeMs / 1000),
      ctime: new Float(found.ctimeMs / 1000),
      size: found.size,
      mode: modeOf(found),
      ...(hash_type && { sum: await hashFile(path, hash_type, context.signal) }),
      type: TYPES[found.mode & constants.S_IFMT]?.[0] ?? 'file',
      target: await fs.realpath(path).catch(() => path),
    }
  },
})

export const access = declare({
  name: 'file.access',
  help: 'Return whether a path exists (f), or can be read (r), written (w) or run (x).',
  params: { path, mode: oneOf('f', 'r', 'w', 'x') },
  run: ({ path, mode }) =>
    fs.access(path, { f: constants.F_OK, r: constants.R_OK, w: constants.W_OK, x: constants.X_OK }[mode]).then(
      () => true,
      () => false,
    ),
})

export const read = declare({
  name: 'file.read',
  help: "Return a file's content: text if it is UTF-8, else bytes.",
  params: { path, binary: flag().default(false) },
  async run({ path, binary }, { signal }) {
    const content = await readBounded(path, OUTPUT_MAX_BYTES, signal)
    return binary ? new Uint8Array(content) : textIfUtf8(content)
  },
})

export const readdir = declare({
  name: 'file.readdir',
  help: 'List a directory.',
  params: { path },
  run: async ({ path }) => ['.', '..', ...(await fs.readdir(path))],
})

export const readlink = declare({
  name: 'file.readlink',
  help: "Return a symbolic link's target, or with canonicalize the real path.",
  params: { path, canonicalize: flag().default(false) },
  run: ({ path, canonicalize }) => (canonicalize ? fs.realpath(path) : fs.readlink(path)),
})

async function* statsUnder(root: string, levels: number, signal: AbortSignal): AsyncGenerator<[string, Stats, number]> {
  const top = await fs.stat(root).catch(() => undefined)
  if (top) yield [root, top, 0]
  if (levels <= 0) return
  for await (const { path, depth } of walk(root, { enters: ({ depth }) => depth < levels, skipsUnreadable: true })) {
    signal.throwIfAborted()
    const file = paths.join(root, path)
    // A file that vanishes during the walk is skipped.
    const found = await fs.lstat(file).catch(() => undefined)
    if (found) yield [file, found, depth]
  }
}

export const find = declare({
  name: 'file.find',
  help: 'List the paths under a directory, by a glob on the name, type letters (f, d, l), depth, size (+100m, -1k) and mtime (7d or older; -2h or newer).',
  params: {
    path,
    name: text().optional(),
    iname: text().optional(),
    type: text().optional(),
    mindepth: integer().default(0),
    maxdepth: integer().optional(),
    size: sizeTest().optional(),
    mtime: ageTest().optional(),
  },
  async run({ path, name, iname, type, mindepth, maxdepth, size, mtime }, { signal }) {
    const [exact, folded] = [globToRegExp(name ?? '*'), globToRegExp(iname?.toLowerCase() ?? '*')]
    const matches: string[] = []
    let sizeBytes = 0
    for await (const [file, stats, depth] of statsUnder(path, maxdepth ?? Infinity, signal)) {
      const base = paths.basename(file)
      if (depth < mindepth || !exact.test(base) || !folded.test(base.toLowerCase())) continue
      if (type && !type.includes(TYPES[stats.mode & constants.S_IFMT]?.[1] ?? 'f')) continue
      if (!isWithin(stats.size, size) || !isWithin((Date.now() - stats.mtimeMs) / 1000, mtime)) continue
      matches.push(file)
      sizeBytes += file.length + 3
      if (sizeBytes > OUTPUT_MAX_BYTES)
        throw new MusterError('failed', 'More paths match than a result can hold. Narrow the search.')
    }
    return matches.sort()
  },
})

export const diskusage = declare({
  name: 'file.diskusage',
  help: 'Return the bytes in the files under a path.',
  params: { path },
  async run({ path }, { signal }) {
    let sizeBytes = 0
    for await (const [, found] of statsUnder(path, Infinity, signal)) if (found.isFile()) sizeBytes += found.size
    return sizeBytes
  },
})

export const grep = declare({
  name: 'file.grep',
  help: 'Run grep on a file, and return as cmd.run_all does.',
  params: { path, pattern: text(), opts: rest(text()) },
  async run({ path, pattern, opts }, { attempt, fail }) {
    const { value, retcode, failure } = await attempt('cmd.run_all', [
      ['grep', ...opts.flatMap((opt) => opt.trim().split(/\s+/)), '-e', pattern, path],
    ])
    if (failure) fail(failure, retcode)
    return value
  },
})

const naming = (name: string, help: string, compute: (path: string) => string) =>
  declare({ name, help, params: { path: text() }, readOnly: true, run: ({ path }) => compute(path) })

/** Python splits at the last separator, even one that ends the path. */
const lastPart = (whole: string) => whole.split(isWindows ? /[\\/]/ : '/').at(-1) ?? ''
const trimmed = (whole: string) => whole.replace(/(?<=[^/\\:])[/\\]+$/, '')

export const basename = naming('file.basename', 'Return the last part of a path.', lastPart)
export const dirname = naming('file.dirname', 'Return a path without its last part.', (whole) =>
  trimmed(whole.slice(0, whole.length - lastPart(whole).length)),
)
export const normpath = naming('file.normpath', 'Return a path without . and .. parts.', (whole) =>
  trimmed(paths.normalize(whole)),
)

export const join = declare({
  name: 'file.join',
  help: 'Join parts of a path. An absolute part starts afresh.',
  params: { parts: rest(text()) },
  readOnly: true,
  run: ({ parts }) =>
    parts.reduce(
      (whole, part) => (!whole || paths.isAbsolute(part) ? part : whole + (lastPart(whole) ? paths.sep : '') + part),
      '',
    ),
})
