import { join, relative } from 'node:path'
import { MusterError, nullIfMissing } from '../../../base/errors.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { flag, integer, listOf, octal, oneOf } from '../../../functions/params.ts'
import { moveTree, removeTree } from '../../../modules/file/move-tree.ts'
import { isDirectory } from '../../../os/files/directories.ts'
import { HeldDirectory, walk } from '../../../os/files/held-directory.ts'
import { readable } from '../../../os/files/raw-bytes.ts'
import { isWithin, look, realPath, realPlace } from '../../../os/files/real-path.ts'
import { declareState, type StateContext } from '../../declare.ts'
import {
  type Attributes,
  drift,
  ensureParent,
  name,
  parentParams,
  setIdNotes,
  WINDOWS_ARGUMENTS,
  wantedAttributes,
} from './attributes.ts'
import { planClean, removeAll } from './clean.ts'
import { backupPlace } from './link.ts'
import { noted } from './notes.ts'
import { type Changes, ensureDirectory, summary, treeParams } from './tree-changes.ts'

const no = flag().default(false)

const params = {
  ...treeParams,
  ...parentParams,
  mode: octal().optional(),
  recurse: listOf(oneOf('user', 'group', 'mode', 'ignore_files', 'ignore_dirs', 'silent')).default([]),
  max_depth: integer().optional(),
  follow_symlinks: no,
  force: no,
  backupname: name.optional(),
  allow_symlink: flag().default(true),
  children_only: no,
}

type DirectoryArguments = Arguments<typeof params>

function refuseContradictions({ recurse, clean, max_depth }: DirectoryArguments, wanted: Attributes): void {
  const unnamed = (['user', 'group'] as const).find((key) => recurse.includes(key) && !wanted[key])
  if (unnamed) throw new MusterError('usage', `recurse has ${unnamed}, but no ${unnamed} is given.`)
  if (recurse.includes('ignore_files') && recurse.includes('ignore_dirs'))
    throw new MusterError('usage', 'recurse cannot have both ignore_files and ignore_dirs.')
  if (clean && max_depth !== undefined) throw new MusterError('usage', 'Give only one of clean and max_depth.')
}

async function clearObstacle(real: string, { name, force, backupname }: DirectoryArguments, context: StateContext) {
  if (!force && !backupname)
    throw new MusterError('failed', `${name} is there, and is no directory. Replace it with force: True.`)
  const backup = backupname && (await backupPlace(real, backupname, force))
  if (context.test) return
  await (backup ? moveTree(real, backup, { force, signal: context.session.host.signal }) : removeTree(real))
}

/** What a link within the tree leads to is reached anyway, unless it is outside. */
function refuseLinksOut(root: string, { max_depth = Infinity }: DirectoryArguments): Promise<void> {
  return HeldDirectory.open(root, (directory) =>
    walk(directory, async ({ path, stats, depth }) => {
      if (stats.isSymbolicLink() && !isWithin(await realPath(path), root))
        throw new MusterError('failed', `The link ${readable(path)} leads out of ${root}. Leave out follow_symlinks.`)
      return depth < max_depth
    }),
  )
}

/** Gives the changes by real path. What is about to be removed is left as it is. */
async function correctBelow(
  root: string,
  args: DirectoryArguments,
  wanted: Attributes,
  doomed: Set<string>,
  context: StateContext,
) {
  const { recurse, file_mode = wanted.mode, max_depth = Infinity } = args
  const owner = {
    ...(recurse.includes('user') && { user: wanted.user, uid: wanted.uid }),
    ...(recurse.includes('group') && { group: wanted.group, gid: wanted.gid }),
  }
  const changes: Changes = new Map()
  const notes: string[] = []
  await HeldDirectory.open(root, (top) =>
    walk(top, async ({ directory, name, path, stats, depth }) => {
      context.session.host.signal.throwIfAborted()
      if (doomed.has(path) || (stats.isDirectory() && depth >= max_depth)) return false
      if (recurse.includes(stats.isDirectory() ? 'ignore_dirs' : 'ignore_files')) return true
      if (args.follow_symlinks && stats.isSymbolicLink()) return false
      const own = {
        ...owner,
        mode: !recurse.includes('mode') ? undefined : stats.isDirectory() ? wanted.mode : file_mode,
      }
      const differences = drift(stats, own)
      if (Object.keys(differences).length === 0) return true
      changes.set(path, differences)
      notes.push(...setIdNotes(path, stats, own))
      if (!context.test) await directory.setOwnership(name, own).catch(nullIfMissing)
      return true
    }),
  )
  return { changes, notes }
}

export const directory = declareState({
  name: 'file.directory',
  help: 'Make a directory, with an owner and a mode. recurse applies them within it, and clean empties it.',
  params,
  unsupported: WINDOWS_ARGUMENTS,
  async run(args, context) {
    const wanted = await wantedAttributes(args, args.dir_mode ?? args.mode, context)
    refuseContradictions(args, wanted)
    const root = await (args.allow_symlink && !args.force && (await isDirectory(args.name)) ? realPath : realPlace)(
      args.name,
    )
    const shown = (real: string) => readable(join(args.name, relative(root, real)))
    const found = await look(root)
    const old = found?.isDirectory() ? found : null
    const isRecursive = old && args.recurse.length > 0
    if (isRecursive && args.follow_symlinks) await refuseLinksOut(root, args)
    const doomed = args.clean ? await planClean(root, [], args.exclude_pat, context) : []

    const changes: Changes = new Map()
    if (found && !old) {
      await clearObstacle(root, args, context)
      changes.set('replaced', args.name)
    }
    if (!context.test) await ensureParent(root, args.makedirs, wanted)
    const own = await ensureDirectory(root, old, old && args.children_only ? {} : wanted, context)
    if (own) changes.set(args.name, own)
    const below = isRecursive
      ? await correctBelow(root, args, wanted, new Set(doomed), context)
      : { changes: new Map(), notes: [] }
    if (!args.recurse.includes('silent')) for (const [path, each] of below.changes) changes.set(shown(path), each)
    else if (below.changes.size > 0) changes.set('recursion', 'Changes silenced')
    await removeAll(doomed, context)
    return noted(summary(args.name, changes, doomed.map(shown), context), below.notes)
  },
})
