// Moves and copies trees. What is in the way is removed only once its replacement is ready. All paths are real paths.
import type { Stats } from 'node:fs'
import { rename } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { codeOf, MusterError } from '../../base/errors.ts'
import { atEntry, draftName, HeldDirectory, type Ownership, walk } from '../../os/files/held-directory.ts'
import { isWithin } from '../../os/files/real-path.ts'
import { copyEntry } from './copy-tree.ts'

type Place = [directory: HeldDirectory, name: string]

export function refuseRoot(real: string): void {
  if (dirname(real) === real) throw new MusterError('usage', 'The root directory is never removed or emptied.')
}

export async function removeTree(real: string): Promise<void> {
  refuseRoot(real)
  await atEntry(real, (directory, name) => directory.remove(name))
}

/** Refuses paths of which one lies within the other, since a copy or a move would destroy its own source. */
export function refuseOverlap(source: string, target: string): void {
  if (isWithin(source, target)) throw new MusterError('usage', `${source} lies within ${target}.`)
  if (isWithin(target, source)) throw new MusterError('usage', `${target} lies within ${source}.`)
}

async function renameEntry([from, name]: Place, [to, newName]: Place): Promise<void> {
  await rename(from.at(name), to.at(newName)).catch(async (error) => {
    // A user other than root can move a directory only if it is writable.
    const stats = codeOf(error) === 'EACCES' ? await from.look(name) : null
    if (!stats?.isDirectory() || stats.mode & 0o200) throw error
    await from.setOwnership(name, { mode: stats.mode | 0o200 })
    await rename(from.at(name), to.at(newName)).catch(async () => {
      await from.setOwnership(name, { mode: stats.mode })
      throw error
    })
    await to.setOwnership(newName, { mode: stats.mode })
  })
}

/** Renames over whatever is there, also a directory that is not empty. */
export async function putInPlace(source: Place, [directory, name]: Place): Promise<void> {
  try {
    return await renameEntry(source, [directory, name])
  } catch (error) {
    const isInTheWay = ['EISDIR', 'ENOTDIR', 'ENOTEMPTY', 'EEXIST', 'EPERM'].includes(codeOf(error) ?? '')
    if (!isInTheWay || !(await directory.look(name))) throw error
  }
  const aside = draftName()
  // An overlay, as in a container, cannot rename a directory of its lower layer.
  await rename(directory.at(name), directory.at(aside)).catch((error) =>
    codeOf(error) === 'EXDEV' ? directory.remove(name) : Promise.reject(error),
  )
  await renameEntry(source, [directory, name]).catch(async (error) => {
    await rename(directory.at(aside), directory.at(name))
    throw error
  })
  await directory.remove(aside)
}

interface MoveOptions {
  signal: AbortSignal
  /** Without this, only what `rename` can replace is replaced. */
  force?: boolean
}

async function moveEntry([from, name]: Place, target: Place, { signal, force }: MoveOptions): Promise<void> {
  const put = force ? putInPlace : renameEntry
  try {
    await put([from, name], target)
  } catch (error) {
    if (codeOf(error) !== 'EXDEV') throw error
    await target[0].withScratch(async (scratch) => {
      await copyEntry(from, name, scratch, { signal, isMove: true })
      await put([scratch, name], target)
    })
    await from.remove(name)
  }
}

/** Moves a tree, also across file systems. */
export function moveTree(source: string, target: string, options: MoveOptions): Promise<void> {
  refuseOverlap(source, target)
  return atEntry(source, (from, name) =>
    atEntry(target, async (to, newName) => {
      const [own, other] = [await from.look(name), await to.look(newName)]
      await moveEntry([from, name], [to, newName], options)
      // Between two hard links of one file, `rename` does nothing.
      const isLinked = own?.isFile() && own.nlink > 1 && own.ino === other?.ino && own.dev === other.dev
      if (isLinked && (await from.names()).includes(name)) await from.remove(name)
    }),
  )
}

export interface MergeRules {
  signal: AbortSignal
  /** A directory may replace a file, and the reverse. */
  force?: boolean
  /** Whether the existing entry at this path is kept. For a directory, that means its owner and mode. */
  keeps?(path: string, old: Stats, fresh: Stats): boolean
}

async function refuseClashes(staged: HeldDirectory, target: HeldDirectory): Promise<void> {
  for (const name of await staged.names()) {
    const [fresh, old] = [await staged.look(name), await target.look(name)]
    if (old && fresh?.isDirectory() !== old.isDirectory()) {
      const what = old.isDirectory() ? 'a directory' : old.isSymbolicLink() ? 'a link' : 'a file'
      const wanted = old.isDirectory() ? 'a file' : 'a directory'
      throw new MusterError('failed', `${join(target.path, name)} is ${what}, where ${wanted} is wanted.`)
    }
    if (old) await staged.enter(name, (from) => target.within(name, (to) => refuseClashes(from, to)))
  }
}

/** Moves all that is in `staged` to the same paths in `target`, which keeps what else it has. */
export async function mergeTree(staged: HeldDirectory, target: HeldDirectory, rules: MergeRules): Promise<void> {
  if (!rules.force) await refuseClashes(staged, target)
  await merge(staged, target, rules)
}

async function merge(staged: HeldDirectory, target: HeldDirectory, rules: MergeRules): Promise<void> {
  for (const name of await staged.names()) {
    const [fresh, old] = [await staged.look(name), await target.look(name)]
    const isKept = fresh && old && rules.keeps?.(join(target.path, name), old, fresh)
    if (fresh?.isDirectory() && old?.isDirectory()) {
      const isOwn = old.uid !== 0 && old.uid === process.geteuid?.()
      await staged.setOwnership(name, { mode: 0o700 })
      if (isOwn) await target.setOwnership(name, { mode: old.mode | 0o700 })
      await staged.within(name, (from) => target.within(name, (to) => merge(from, to, rules)))
      if (process.geteuid?.() === 0 && !isKept) await target.setOwnership(name, fresh)
      else if (isOwn) await target.setOwnership(name, { mode: (isKept ? old : fresh).mode })
    } else if (!isKept) await moveEntry([staged, name], [target, name], rules)
  }
}

interface CopyTreeOptions {
  signal: AbortSignal
  /** The owner and mode of the top directory itself. */
  top: Ownership
  /** The owner of everything below it. A missing uid or gid is taken from the source. */
  owner: Pick<Ownership, 'uid' | 'gid'>
  /** An existing directory keeps the entries that the source lacks. */
  merges?: boolean
}

/** Copies a directory, in the place of whatever is at `target`. */
export function copyTree(source: string, target: string, { signal, top, owner, merges }: CopyTreeOptions) {
  refuseOverlap(source, target)
  const staged = basename(source)
  return atEntry(target, async (parent, name) => {
    const isMerged = merges && (await parent.look(name))
    const stage = async (scratch: HeldDirectory, finish: (copy: HeldDirectory) => Promise<void>) => {
      await atEntry(source, (from) => copyEntry(from, staged, scratch, { signal }))
      await scratch.within(staged, async (copy) => {
        await walk(copy, (entry) => entry.directory.setOwnership(entry.name, owner))
        await finish(copy)
      })
    }
    if (isMerged) {
      await HeldDirectory.open(target, (to) =>
        to.withScratch((scratch) => stage(scratch, (copy) => mergeTree(copy, to, { signal }))),
      )
      return parent.setOwnership(name, top)
    }
    await parent.withScratch((scratch) =>
      stage(scratch, async () => {
        await scratch.setOwnership(staged, top)
        await putInPlace([scratch, staged], [parent, name])
      }),
    )
  })
}
