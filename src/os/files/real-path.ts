// From a path that an operator wrote to a real path: one with no symbolic link on its way.
import type { Stats } from 'node:fs'
import { lstat, readlink, realpath } from 'node:fs/promises'
import { basename, dirname, isAbsolute, join, sep } from 'node:path'
import { MusterError, nullIfMissing } from '../../base/errors.ts'
import { decodeRaw, rawPath } from './raw-bytes.ts'

/** Linux's own bound on the links in one path. */
const MAX_LINKS = 40

/** Does not follow a last link. */
export const look = (path: string): Promise<Stats | null> => lstat(rawPath(path)).catch(nullIfMissing)

export const linkTarget = async (path: string) => decodeRaw(await readlink(rawPath(path), 'buffer'))

/** True also for the directory itself. */
export const isWithin = (path: string, directory: string) => join(path, sep).startsWith(join(directory, sep))

/**
 * Follows symbolic links, but another user's link only to a file of that user's. Otherwise any user could point root at
 * any file. The end of the path need not exist.
 */
export function realPath(path: string): Promise<string> {
  return follow(isAbsolute(path) ? path : process.cwd() + sep + path, { links: 0 })
}

/** As `realPath`, but a link at the end of the path is not followed. */
export async function realPlace(path: string): Promise<string> {
  return join(await realPath(dirname(path)), basename(path))
}

/** For a path that a recursive copy is about to write. Throws if a link takes it out of `tree`. */
export async function refuseLinkOut(path: string, tree: string): Promise<void> {
  if (!isWithin(await realPath(path), await realPath(tree)))
    throw new MusterError('failed', `A link leads ${path} out of ${tree}, and is not followed.`)
}

async function follow(path: string, count: { links: number }): Promise<string> {
  if (dirname(path) === path || (await realpath(rawPath(path)).catch(() => null)) === path) return path
  const directory = await follow(dirname(path), count)
  const place = join(directory, basename(path))
  const link = await look(place)
  if (!link?.isSymbolicLink()) return place
  if (++count.links > MAX_LINKS) throw new MusterError('failed', `The link ${place} leads in a circle.`)
  const target = await linkTarget(place)
  const again = await look(place)
  if (again?.ino !== link.ino || again.ctimeMs !== link.ctimeMs) return follow(place, count)
  // `join` would cancel a `..` against a link before it.
  const real = await follow(isAbsolute(target) ? target : directory + sep + target, count)
  if (await mayFollow(link, directory, real)) return real
  throw new MusterError(
    'failed',
    `${place} is a link of user ${link.uid} to ${real}, which is not that user's, and is not followed. If the link is right, name ${real} itself.`,
  )
}

const isTrusted = (uid: number) => uid === 0 || uid === process.geteuid?.()

async function mayFollow(link: Stats, directory: string, real: string): Promise<boolean> {
  if (isTrusted(link.uid)) return true
  const { uid, mode } = await lstat(rawPath(directory))
  // Safe if only root or the agent can have made the link, or if it stays within its owner's directory.
  if ((isTrusted(uid) && (mode & 0o022) === 0) || (uid === link.uid && isWithin(real, directory))) return true
  return (await nearestOwner(real)) === link.uid
}

async function nearestOwner(path: string): Promise<number | undefined> {
  return (await look(path))?.uid ?? (dirname(path) === path ? undefined : nearestOwner(dirname(path)))
}
