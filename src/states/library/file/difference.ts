// A path, as a plan's differences describe it.
import type { Stats } from 'node:fs'
import { stat } from 'node:fs/promises'
import { dirname } from 'node:path'
import { modeUnder, type Ownership } from '../../../os/files/held-directory.ts'
import { linkTarget, look } from '../../../os/files/real-path.ts'
import type { Difference } from '../../plan.ts'
import { type Content, hashOf } from './content.ts'

/** A field that is left out for a new path is decided by the system, or by the path's source. */
export type PathState = {
  type: 'file' | 'directory' | 'link' | 'special'
  uid?: number
  gid?: number
  mode?: number
  /** Only for a link. */
  target?: string
  /** Only where a plan writes content, since nothing else needs to read the file. */
  sha256?: string
  mtimeMs?: number
}

/** A path that is not there, or is to go, is null. */
export function pathDifference(real: string, old: PathState | null, next: PathState | null): Difference {
  const known = (state: PathState | null) =>
    state && Object.fromEntries(Object.entries(state).filter(([, value]) => value !== undefined))
  return { resource: 'file', name: real, old: known(old), new: known(next) }
}

export function stateOf(stats: Stats): PathState {
  const type = stats.isFile() ? 'file' : stats.isDirectory() ? 'directory' : stats.isSymbolicLink() ? 'link' : 'special'
  return { type, uid: stats.uid, gid: stats.gid, mode: stats.mode & 0o7777 }
}

/** The state of a path that is removed, moved or replaced unread. Its time shows whether it has changed since. */
export async function stateAt(real: string): Promise<PathState | null> {
  const stats = await look(real)
  if (stats?.isSymbolicLink()) return { ...stateOf(stats), target: await linkTarget(real) }
  return stats && { ...stateOf(stats), mtimeMs: stats.mtimeMs }
}

export function owned(state: PathState, { uid = state.uid, gid = state.gid, mode = state.mode }: Ownership): PathState {
  return { ...state, uid, gid, mode: state.type === 'link' ? state.mode : mode }
}

/** The difference for a path that only gets another owner or mode. */
export function ownershipDifference(real: string, stats: Stats, wanted: Ownership): Difference {
  const mode = wanted.mode ?? modeUnder(stats, wanted)
  return pathDifference(real, stateOf(stats), owned(stateOf(stats), { ...wanted, mode }))
}

/** The missing directories above a path, parents first, if `makedirs` has them made. */
export async function parentDifferences(real: string, makedirs = true): Promise<Difference[]> {
  const parent = dirname(real)
  if (!makedirs || parent === real || (await look(parent))) return []
  return [...(await parentDifferences(parent)), pathDifference(parent, null, { type: 'directory' })]
}

/** Undefined for a device, since reading it may never end, and for a file that may only be written. */
export async function digestOf(content: Content): Promise<string | undefined> {
  const isFile = content instanceof Uint8Array || (await stat(content.path)).isFile()
  return isFile ? hashOf(content).catch(() => undefined) : undefined
}
