import { MusterError, nullIfMissing } from '../../../base/errors.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { flag, integer, listOf, octal, oneOf } from '../../../functions/params.ts'
import { moveTree } from '../../../modules/file/move-tree.ts'
import { isDirectory } from '../../../os/files/directories.ts'
import { HeldDirectory, walk } from '../../../os/files/held-directory.ts'
import { readable } from '../../../os/files/raw-bytes.ts'
import { isWithin, look, realPath, realPlace } from '../../../os/files/real-path.ts'
import type { Plain } from '../../../value/value.ts'
import { declareState, type StateContext } from '../../declare.ts'
import { change, type Difference, type Plan, unchanged } from '../../plan.ts'
import {
  type Attributes,
  drift,
  name,
  noteLostSetId,
  parentParams,
  WINDOWS_ARGUMENTS,
  wantedAttributes,
} from './attributes.ts'
import { planClean } from './clean.ts'
import { ownershipDifference, pathDifference, stateAt } from './difference.ts'
import { backupPlace } from './link.ts'
import { planDirectory, planRemoval, planTree, shownIn, treeParams } from './tree-changes.ts'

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

async function planWay(real: string, { name, force, backupname }: DirectoryArguments, { session }: StateContext) {
  if (!force && !backupname)
    throw new MusterError('failed', `${name} is there, and is no directory. Replace it with force: True.`)
  if (!backupname) return planRemoval([real], { replaced: name })
  const backup = await backupPlace(real, backupname, force)
  const obstacle = await stateAt(real)
  const differences = [pathDifference(backup, await stateAt(backup), obstacle), pathDifference(real, obstacle, null)]
  return change(differences, [name, 'moved'], { replaced: name }, () =>
    moveTree(real, backup, { force, signal: session.host.signal }),
  )
}

/** Refuses links that lead out of the tree. The target of a link within it is reached by the walk anyway. */
function refuseLinksOut(root: string, { max_depth = Infinity }: DirectoryArguments): Promise<void> {
  return HeldDirectory.open(root, (directory) =>
    walk(directory, async ({ path, stats, depth }) => {
      if (stats.isSymbolicLink() && !isWithin(await realPath(path), root))
        throw new MusterError('failed', `The link ${readable(path)} leads out of ${root}. Leave out follow_symlinks.`)
      return depth < max_depth
    }),
  )
}

/** Paths that are about to be removed keep their owner and mode. */
async function planBelow(
  root: string,
  args: DirectoryArguments,
  wanted: Attributes,
  doomed: Set<string>,
  context: StateContext,
): Promise<Plan> {
  const { recurse, file_mode = wanted.mode, max_depth = Infinity } = args
  const { signal } = context.session.host
  const owner = {
    ...(recurse.includes('user') && { user: wanted.user, uid: wanted.uid }),
    ...(recurse.includes('group') && { group: wanted.group, gid: wanted.gid }),
  }
  const forDirectories = recurse.includes('mode') ? { ...owner, mode: wanted.mode } : owner
  const forFiles = recurse.includes('mode') ? { ...owner, mode: file_mode } : owner
  const changes = new Map<string, Plain>()
  const differences: Difference[] = []
  /** By directory, so that the action opens each only once. */
  const due = new Map<string, [name: string, wanted: Attributes][]>()
  await HeldDirectory.open(root, (top) =>
    walk(top, ({ directory, name, path, stats, depth }) => {
      signal.throwIfAborted()
      if (doomed.has(path) || (stats.isDirectory() && depth >= max_depth)) return false
      if (recurse.includes(stats.isDirectory() ? 'ignore_dirs' : 'ignore_files')) return true
      if (args.follow_symlinks && stats.isSymbolicLink()) return false
      const own = stats.isDirectory() ? forDirectories : forFiles
      const drifted = drift(stats, own)
      if (Object.keys(drifted).length === 0) return true
      noteLostSetId(path, stats, own, context)
      changes.set(shownIn({ name: args.name, real: root }, path), drifted)
      differences.push(ownershipDifference(path, stats, own))
      if (!due.get(directory.path)?.push([name, own])) due.set(directory.path, [[name, own]])
      return true
    }),
  )
  if (changes.size === 0) return unchanged()
  const shown = recurse.includes('silent') ? { recursion: 'Changes silenced' } : Object.fromEntries(changes)
  return change(differences, [args.name, 'updated'], shown, async () => {
    for (const [path, entries] of due) {
      signal.throwIfAborted()
      await HeldDirectory.open(path, async (directory) => {
        for (const [name, own] of entries) await directory.setOwnership(name, own).catch(nullIfMissing)
      }).catch(nullIfMissing)
    }
  })
}

export const directory = declareState({
  name: 'file.directory',
  help: 'Make a directory, with an owner and a mode. recurse applies them within it, and clean empties it.',
  params,
  unsupported: WINDOWS_ARGUMENTS,
  async plan(args, context) {
    const wanted = await wantedAttributes(args, args.dir_mode ?? args.mode, context)
    refuseContradictions(args, wanted)
    const followsLink = args.allow_symlink && !args.force && (await isDirectory(args.name))
    const root = await (followsLink ? realPath : realPlace)(args.name)
    const found = await look(root)
    const old = found?.isDirectory() ? found : null
    const isRecursive = old && args.recurse.length > 0
    if (isRecursive && args.follow_symlinks) await refuseLinksOut(root, args)
    const doomed = args.clean ? await planClean(root, [], args.exclude_pat, context) : []
    const top = { name: args.name, real: root }
    const parts = [
      ...(found && !old ? [await planWay(root, args, context)] : []),
      await planDirectory(top, old, old && args.children_only ? {} : wanted, args.makedirs),
      ...(isRecursive ? [await planBelow(root, args, wanted, new Set(doomed), context)] : []),
    ]
    return planTree(top, parts, doomed)
  },
})
