import type { Stats } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { MusterError } from '../../../base/errors.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { flag, octal } from '../../../functions/params.ts'
import { removeTree } from '../../../modules/file/move-tree.ts'
import { HeldDirectory } from '../../../os/files/held-directory.ts'
import { readable } from '../../../os/files/raw-bytes.ts'
import { look, realPath } from '../../../os/files/real-path.ts'
import { declareState, type StateContext } from '../../declare.ts'
import { onlyTrue, WINDOWS_ARGUMENTS, wantedAttributes } from './attributes.ts'
import { planClean, removeAll } from './clean.ts'
import { backupParam, installFile } from './install.ts'
import { placeLink } from './link.ts'
import { noted } from './notes.ts'
import { dropSources, locate, renderFile, templateParams } from './source.ts'
import { modeOrKeep, wantedMode } from './source-mode.ts'
import { listSource, pathsOf, type SourceTree, selectionParams } from './source-tree.ts'
import { type Changes, ensureDirectory, summary, treeParams } from './tree-changes.ts'

const yes = flag().default(true)

const params = {
  ...treeParams,
  ...selectionParams,
  file_mode: modeOrKeep().optional(),
  dir_mode: octal().optional(),
  ...templateParams,
  force_symlinks: flag().default(false),
  sym_mode: octal().optional(),
  replace: yes,
  create: onlyTrue,
  show_changes: yes,
  show_diff: yes,
  makedirs: yes,
  keep_source: yes,
  backup: backupParam,
}

type RecurseArguments = Arguments<typeof params>

/** What is at each path of the source now, and which of those must make way. Throws for one that may not. */
async function survey(root: string, source: SourceTree, doomed: Set<string>, args: RecurseArguments) {
  const present = new Map<string, Stats>()
  const obstacles = new Set<string>()
  const check = async (
    path: string,
    fits: (stats: Stats) => boolean,
    wanted: string,
    remedy: 'clean' | 'force_symlinks',
  ) => {
    const real = join(root, path)
    const stats = real === root || present.has(dirname(real)) ? await look(real) : null
    if (!stats) return
    if (fits(stats)) return void present.set(real, stats)
    const shown = join(args.name, path)
    const kind = stats.isSymbolicLink() ? 'a link' : stats.isDirectory() ? 'a directory' : 'a file'
    const clash = `${shown} is ${kind}, where ${wanted} is wanted.`
    if (real === root) throw new MusterError('failed', clash)
    if (!args[remedy]) throw new MusterError('failed', `${clash} Replace it with ${remedy}: True.`)
    const inside =
      remedy === 'clean' && stats.isDirectory() ? await HeldDirectory.open(real, (each) => each.names()) : []
    if (inside.some((each) => !doomed.has(join(real, each))))
      throw new MusterError('failed', `${clash} It holds what the clean is to keep.`)
    obstacles.add(real)
  }
  for (const path of source.directories) await check(path, (stats) => stats.isDirectory(), 'a directory', 'clean')
  for (const [path] of source.files)
    await check(path, (stats) => stats.isFile() || stats.isSymbolicLink(), 'a file', 'clean')
  for (const [path] of source.links) await check(path, (stats) => stats.isSymbolicLink(), 'a link', 'force_symlinks')
  return { present, obstacles }
}

async function contentOf(url: string, args: RecurseArguments, context: StateContext) {
  const path = await locate(url, context)
  if (path === null) throw new MusterError('failed', `${url} vanished during the run.`)
  return args.template ? renderFile(path, url, args, context) : { path }
}

export const recurse = declareState({
  name: 'file.recurse',
  help: 'Copy a directory of the state tree. clean removes what the source lacks.',
  params,
  unsupported: `follow_symlinks encoding encoding_errors selinux ${WINDOWS_ARGUMENTS}`,
  async run(args, context) {
    if (context.chunk.args.has('mode'))
      throw new MusterError('usage', "'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.")
    const source = await listSource(args, context)
    const wanted = await wantedAttributes(args, args.dir_mode, context)
    const root = await realPath(args.name)
    const placeOf = (path: string) => ({ name: join(args.name, path), real: join(root, path) })
    const own = pathsOf(source).map((path) => join(root, path))
    const doomed = args.clean ? await planClean(root, own, args.exclude_pat, context) : []
    const { present, obstacles } = await survey(root, source, new Set(doomed), args)
    // Every file is fetched and rendered before the first is written.
    const files = []
    for (const [path, url] of source.files) {
      const options = { ...args, ...placeOf(path), show_changes: args.show_changes && args.show_diff }
      const isKept = !args.replace && present.has(options.real)
      if (!args.replace && obstacles.has(options.real))
        throw new MusterError('failed', `${options.name} is no file, and replace is False.`)
      const content = isKept ? null : await contentOf(url, options, context)
      files.push({ options, content, mode: await wantedMode(args.file_mode, [url], context) })
    }

    const changes: Changes = new Map()
    const makeWay = async (real: string) => {
      if (obstacles.has(real) && !context.test) await removeTree(real)
    }
    for (const path of source.directories) {
      const { name, real } = placeOf(path)
      if (present.has(real) && !source.managed.has(path)) continue
      await makeWay(real)
      const done = await ensureDirectory(real, present.get(real) ?? null, wanted, context)
      if (done) changes.set(name, done)
    }
    for (const { options, content, mode } of files) {
      await makeWay(options.real)
      // In a test run, what has to make way is still there.
      if (context.test && !present.has(options.real)) changes.set(options.name, { newfile: options.name })
      else {
        const done = await installFile(content, { ...wanted, mode }, { ...options, makedirs: false }, context)
        if (done.changes.size > 0) changes.set(options.name, done.changes)
      }
    }
    for (const [path, target] of source.links) {
      const link = { ...placeOf(path), target, force: args.force_symlinks, makedirs: false }
      if (context.test && !present.has(link.real)) changes.set(link.name, { new: link.name })
      else {
        const done = await placeLink(link, wanted, context)
        if (done.changes.size > 0) changes.set(link.name, done.changes)
      }
    }
    await removeAll(doomed, context)
    await dropSources(args.keep_source ? [] : source.files.map(([, url]) => url), context)
    const removed = doomed.map((real) => readable(join(args.name, relative(root, real))))
    const notes = files
      .filter(({ options, content }) => content && present.get(options.real)?.isSymbolicLink())
      .map(({ options }) => `The link ${options.name} gives way to the file, since no link in a tree is followed`)
    return noted(summary(args.name, changes, removed, context), notes)
  },
})
