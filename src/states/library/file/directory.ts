// The states that manage a directory and what is in it.

import type { Stats } from 'node:fs'
import { readdir, realpath, rename, rm, stat } from 'node:fs/promises'
import { dirname, join, posix, relative, resolve, sep } from 'node:path'
import type { Arguments } from '../../../core/declare.ts'
import { MusterError, nullIfMissing } from '../../../core/errors.ts'
import { type Link, parseSaltUrl, pathParts } from '../../../core/files.ts'
import { globToRegExp } from '../../../core/glob.ts'
import { flag, integer, listOf, octal, oneOf, text } from '../../../core/params.ts'
import { pythonRegExp } from '../../../core/python-regex.ts'
import { str } from '../../../core/python-text.ts'
import type { Plain, Value } from '../../../core/value.ts'
import { declareState, outcome, type StateContext, type StateResult, unchanged } from '../../declare.ts'
import {
  type Attributes,
  drift,
  ensureParent,
  look,
  makeDirectory,
  name,
  ownerParams,
  parentParams,
  setAttributes,
  WINDOWS_ARGUMENTS,
  wantedAttributes,
} from './attributes.ts'
import { installFile } from './install.ts'
import { placeLink } from './link.ts'
import { environmentOf, locate, oneOrMore, renderFile, templateParams } from './source.ts'
import { modeOrKeep, wantedMode } from './source-mode.ts'

const no = flag().default(false)
const treeParams = {
  name,
  ...ownerParams,
  file_mode: octal().optional(),
  clean: no,
  exclude_pat: oneOrMore().default([]),
}

type Changes = Map<string, Plain>

/** Globs, or regular expressions after `E@`, on a path within the directory. */
function patternTest(patterns: Value[]): (path: string) => boolean {
  const regexes = patterns
    .map(str)
    .map((each) => (each.startsWith('E@') ? pythonRegExp(each.slice(2)) : globToRegExp(each)))
  return (path) => regexes.some((regex) => regex.test(path))
}

/** Parents first. Links are not followed. */
async function* walk(directory: string, levels = Infinity): AsyncGenerator<[string, Stats]> {
  for (const entry of (await readdir(directory).catch(nullIfMissing)) ?? []) {
    const path = join(directory, entry)
    const stats = await look(path)
    if (stats) yield [path, stats]
    if (stats?.isDirectory() && levels > 0) yield* walk(path, levels - 1)
  }
}

/** Removes all but `kept`, what is excluded, what the required file states manage, and the directories above those. */
async function clean(root: string, kept: string[], exclude: Value[], changes: Changes, context: StateContext) {
  if (dirname(root) === root) throw new MusterError('usage', 'The root directory is never cleaned.')
  const required = context.required.filter(({ module }) => module === 'file').map((chunk) => resolve(chunk.name))
  const isRequired = (path: string) =>
    required.some((each) => each.startsWith(root + sep) && (path + sep).startsWith(each + sep))
  const isExcluded = patternTest(exclude)
  const paths: string[] = []
  for await (const [path] of walk(root)) paths.push(path)
  const spared = new Set<string>()
  for (const path of [...kept, ...paths.filter((each) => isRequired(each) || isExcluded(relative(root, each)))])
    for (let above = path; above.length > root.length; above = dirname(above)) spared.add(above)
  const removed = paths.filter((path) => !spared.has(path))
  if (!context.test) for (const path of removed) await rm(path, { recursive: true, force: true })
  if (removed.length > 0) changes.set('removed', removed)
}

async function correct(path: string, stats: Stats, wanted: Attributes, changes: Changes, { test }: StateContext) {
  const differences = drift(stats, wanted)
  if (Object.keys(differences).length === 0) return
  changes.set(path, differences)
  if (!test) await setAttributes(path, wanted)
}

async function ensureDirectory(path: string, wanted: Attributes, changes: Changes, context: StateContext) {
  const stats = await stat(path).catch(nullIfMissing)
  if (stats?.isDirectory()) return correct(await realpath(path), stats, wanted, changes, context)
  if (stats && !context.test) throw new MusterError('failed', `${path} is a file, where a directory is wanted.`)
  changes.set(path, { directory: 'new' })
  if (!context.test) await makeDirectory(path, wanted)
}

function summary(path: string, changes: Changes, { test }: StateContext): StateResult {
  if (changes.size === 0) return unchanged(`Directory ${path} is in the correct state`)
  return outcome(test ? null : true, `Directory ${path} ${test ? 'would be ' : ''}updated`, Object.fromEntries(changes))
}

const directoryParams = {
  ...treeParams,
  ...parentParams,
  mode: octal().optional(),
  recurse: listOf(oneOf('user', 'group', 'mode', 'ignore_files', 'ignore_dirs', 'silent')).default([]),
  max_depth: integer().optional(),
  force: no,
  backupname: name.optional(),
  allow_symlink: flag().default(true),
  children_only: no,
}

async function clearObstacle(args: Arguments<typeof directoryParams>, changes: Changes, { test }: StateContext) {
  const found = await look(args.name)
  const followed = found?.isSymbolicLink() && args.allow_symlink ? await stat(args.name).catch(nullIfMissing) : found
  if (!found || followed?.isDirectory()) return
  if (!args.force && !args.backupname)
    throw new MusterError('failed', `${args.name} is there, and is no directory. Replace it with force: True.`)
  changes.set('replaced', args.name)
  if (!test) await (args.backupname ? rename(args.name, args.backupname) : rm(args.name))
}

async function correctBelow(
  { name, recurse, file_mode, max_depth }: Arguments<typeof directoryParams>,
  wanted: Attributes,
  changes: Changes,
  context: StateContext,
) {
  const owner = {
    ...(recurse.includes('user') && { user: wanted.user, uid: wanted.uid }),
    ...(recurse.includes('group') && { group: wanted.group, gid: wanted.gid }),
  }
  const below: Changes = recurse.includes('silent') ? new Map() : changes
  for await (const [path, stats] of walk(name, max_depth)) {
    context.session.host.signal.throwIfAborted()
    if (recurse.includes(stats.isDirectory() ? 'ignore_dirs' : 'ignore_files')) continue
    const mode = !recurse.includes('mode') ? undefined : stats.isDirectory() ? wanted.mode : file_mode
    await correct(path, stats, { ...owner, mode }, below, context)
  }
  if (below !== changes && below.size > 0) changes.set('recursion', 'Changes silenced')
}

export const directory = declareState({
  name: 'file.directory',
  help: 'Make a directory, with an owner and a mode. recurse applies them within it, and clean empties it.',
  params: directoryParams,
  unsupported: `follow_symlinks ${WINDOWS_ARGUMENTS}`,
  async run(args, context) {
    const wanted = await wantedAttributes(args, args.dir_mode ?? args.mode, context)
    const changes: Changes = new Map()
    await clearObstacle(args, changes, context)
    if (!context.test) await ensureParent(args.name, args.makedirs, wanted)
    await ensureDirectory(args.name, args.children_only && (await look(args.name)) ? {} : wanted, changes, context)
    if (args.recurse.length > 0) await correctBelow(args, wanted, changes, context)
    if (args.clean) await clean(args.name, [], args.exclude_pat, changes, context)
    return summary(args.name, changes, context)
  },
})

/** What the first source that is not empty holds, by paths within it. Each file has its URL. */
async function listSource(
  sources: Value[],
  keep: { include_empty: boolean; keep_symlinks: boolean },
  context: StateContext,
) {
  const { tree } = context.session
  for (const source of sources.map(str)) {
    const url = parseSaltUrl(source, environmentOf(context))
    if (!url) throw new MusterError('usage', 'file.recurse takes only salt:// sources.')
    const listing = await tree.listing(url.saltenv, url.path)
    const linked = new Map(keep.keep_symlinks ? listing.links : [])
    const isBelowLink = (path: string): boolean => path.includes('/') && isLinked(posix.dirname(path))
    const isLinked = (path: string) => linked.has(path) || isBelowLink(path)
    const files = listing.files.filter((path) => !isLinked(path))
    const directories = keep.include_empty ? listing.dirs.filter((path) => !isLinked(path)) : []
    if (files.length + directories.length + linked.size === 0) continue
    const within = (path: string) => pathParts(path).slice(pathParts(url.path).length).join('/')
    const query = source.includes('?') ? `?saltenv=${url.saltenv}` : ''
    return {
      files: files.map((file): [string, string] => [within(file), `salt://${file}${query}`]),
      directories: directories.map(within),
      links: [...linked].filter(([path]) => !isBelowLink(path)).map(([path, target]): Link => [within(path), target]),
    }
  }
  throw new MusterError('failed', `Source directory not found: ${sources.map(str).join(', ')}`)
}

export const recurse = declareState({
  name: 'file.recurse',
  help: 'Copy a directory of the state tree. clean removes what the source lacks.',
  params: {
    ...treeParams,
    source: oneOrMore(),
    file_mode: modeOrKeep().optional(),
    dir_mode: octal().optional(),
    ...templateParams,
    include_pat: oneOrMore().default([]),
    include_empty: no,
    keep_symlinks: no,
    force_symlinks: no,
    sym_mode: octal().optional(),
    maxdepth: integer().optional(),
    replace: flag().default(true),
    show_changes: flag().default(true),
    makedirs: flag().default(true),
    backup: text().optional(),
  },
  unsupported: WINDOWS_ARGUMENTS,
  async run(args, context) {
    const isIncluded = patternTest(args.include_pat.length > 0 ? args.include_pat : ['*'])
    const isExcluded = patternTest(args.exclude_pat)
    const isWanted = (path: string) =>
      isIncluded(path) && !isExcluded(path) && path.split('/').length - 1 <= (args.maxdepth ?? Infinity)
    const source = await listSource(args.source, args, context)
    const files = source.files.filter(([path]) => isWanted(path))
    const links = source.links.filter(([path]) => isWanted(path))
    const paths = [...files, ...links].map(([path]) => path)
    const placeOf = (path: string) => {
      const place = join(args.name, path)
      if (!place.startsWith(join(args.name, sep))) throw new MusterError('failed', `${path} leaves its directory.`)
      return place
    }
    const directories = source.directories.filter(isWanted).map((path) => join(args.name, path))
    const wanted = await wantedAttributes(args, args.dir_mode, context)
    const changes: Changes = new Map()
    const above = (path: string) => path.split('/').map((_, depth, parts) => join(args.name, ...parts.slice(0, depth)))
    for (const path of new Set([args.name, ...paths.flatMap(above), ...directories]))
      await ensureDirectory(path, wanted, changes, context)
    for (const [file, url] of files) {
      const options = { ...args, name: placeOf(file) }
      const path = await locate(url, context)
      if (path === null) throw new MusterError('failed', `${url} vanished during the run.`)
      const isKept = !args.replace && (await look(options.name))
      const content = isKept ? null : args.template ? await renderFile(path, url, options, context) : { path }
      const mode = await wantedMode(args.file_mode, [url], context)
      const done = await installFile(content, { ...wanted, mode }, options, context)
      if (done.changes.size > 0) changes.set(options.name, done.changes)
    }
    for (const [path, target] of links) {
      const link = { name: placeOf(path), target, force: args.force_symlinks, makedirs: true }
      const done = await placeLink(link, { ...wanted, mode: args.sym_mode }, context, 'force_symlinks')
      if (done.changes.size > 0) changes.set(link.name, done.changes)
    }
    const kept = [...directories, ...paths.map(placeOf)]
    if (args.clean) await clean(args.name, kept, args.exclude_pat, changes, context)
    return summary(args.name, changes, context)
  },
})
