import type { Stats } from 'node:fs'
import { dirname, join } from 'node:path'
import { MusterError } from '../../../base/errors.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { flag, octal } from '../../../functions/params.ts'
import { HeldDirectory } from '../../../os/files/held-directory.ts'
import { look, realPath } from '../../../os/files/real-path.ts'
import { declareState, type StateContext } from '../../declare.ts'
import { type Plan, steps } from '../../plan.ts'
import { combine, outcome } from '../../result.ts'
import { onlyTrue, WINDOWS_ARGUMENTS, wantedAttributes } from './attributes.ts'
import { planClean } from './clean.ts'
import { backupParam, planFile } from './install.ts'
import { planLink } from './link.ts'
import { dropSources, locate, renderFile, templateParams } from './source.ts'
import { modeOrKeep, wantedMode } from './source-mode.ts'
import { listSource, pathsOf, type SourceTree, selectionParams } from './source-tree.ts'
import { planDirectory, planRemoval, planTree, treeParams } from './tree-changes.ts'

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

/** What exists at each path of the source, and which of those must be replaced. Throws for one that may not be. */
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

/** Nests a plan's changes under the name of its path. */
function under(name: string, plan: Plan): Plan {
  if (plan.kind === 'unchanged') return plan
  return steps([plan], (results) => {
    const { result, changes } = combine(results)
    return outcome(result, '', { [name]: changes })
  })
}

export const recurse = declareState({
  name: 'file.recurse',
  help: 'Copy a directory of the state tree. clean removes what the source lacks.',
  params,
  unsupported: `follow_symlinks encoding encoding_errors selinux ${WINDOWS_ARGUMENTS}`,
  async plan(args, context) {
    if (context.chunk.args.has('mode'))
      throw new MusterError('usage', "'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.")
    const source = await listSource(args, context)
    const wanted = await wantedAttributes(args, args.dir_mode, context)
    const root = await realPath(args.name)
    const placeOf = (path: string) => ({ name: join(args.name, path), real: join(root, path) })
    const own = pathsOf(source).map((path) => join(root, path))
    const doomed = args.clean ? await planClean(root, own, args.exclude_pat, context) : []
    const { present, obstacles } = await survey(root, source, new Set(doomed), args)
    if (!args.keep_source)
      context.defer(() =>
        dropSources(
          source.files.map(([, url]) => url),
          context,
        ),
      )

    const parts: Plan[] = []
    for (const path of source.directories) {
      const place = placeOf(path)
      const old = present.get(place.real) ?? null
      if (obstacles.has(place.real)) parts.push(await planRemoval([place.real]))
      if (!old || source.managed.has(path)) parts.push(await planDirectory(place, old, wanted, path === ''))
    }
    for (const [path, url] of source.files) {
      const { name, real } = placeOf(path)
      const old = present.get(real)
      const show_changes = args.show_changes && args.show_diff
      const options = { ...args, name, real, show_changes, isVacant: !old, makedirs: false }
      if (obstacles.has(real)) {
        if (!args.replace) throw new MusterError('failed', `${name} is no file, and replace is False.`)
        parts.push(await planRemoval([real]))
      }
      const content = old && !args.replace ? null : await contentOf(url, options, context)
      if (content && old?.isSymbolicLink())
        context.note(`The link ${name} gives way to the file, since no link in a tree is followed`)
      const mode = await wantedMode(args.file_mode, [url], context)
      parts.push(under(name, await planFile(content, { ...wanted, mode }, options, context)))
    }
    for (const [path, target] of source.links) {
      const { name, real } = placeOf(path)
      const link = {
        name,
        real,
        target,
        force: args.force_symlinks,
        isVacant: !present.has(dirname(real)),
        makedirs: false,
      }
      parts.push(under(name, await planLink(link, wanted, context.session.host.signal)))
    }
    return planTree(placeOf(''), parts, doomed)
  },
})
