// Works in a directory by its descriptor, so that a link swapped in on the way to it leads nowhere.
// Node has no `openat`. On Linux, `/proc/self/fd/N/name` does the same. Elsewhere a path is checked, and then used.
import { constants, existsSync, type Stats } from 'node:fs'
import * as fs from 'node:fs/promises'
import { basename, dirname, join, parse, sep } from 'node:path'
import { codeOf, MusterError, nullIfMissing } from '../../base/errors.ts'
import { draftOf } from './content.ts'
import { decodeRaw, rawPath } from './raw-bytes.ts'

/** Opens without reading, so it needs no permission and does not block on a FIFO. Node lacks the constant. */
const O_PATH = 0o10000000
const CAN_HOLD = process.platform === 'linux' && existsSync('/proc/self/fd')

export interface Ownership {
  mode?: number
  uid?: number
  gid?: number
}

/** A file's mode after a change of owner. Set-uid and set-gid bits go, as they would give the new owner's rights. */
export function modeUnder(stats: Stats, { uid = stats.uid, gid = stats.gid }: Ownership): number {
  const lost = stats.isFile() ? (uid === stats.uid ? 0 : 0o4000) | (gid === stats.gid ? 0 : 0o2000) : 0
  return stats.mode & 0o7777 & ~lost
}

/** One inode, whatever happens to its name. */
export interface HeldInode {
  /** A path by which this process reaches the inode. */
  address: string
  fd: number | undefined
  stats: Stats
}

/** Holds `path` open during `use`, without following a last link. Null if it is missing. Errors name `shown`. */
async function hold<T>(
  path: string,
  shown: string,
  flags: number,
  use: (held: HeldInode) => Promise<T>,
): Promise<T | null> {
  if (!CAN_HOLD) {
    const stats = await fs.lstat(rawPath(path)).catch(nullIfMissing)
    return stats && use({ address: path, fd: undefined, stats })
  }
  const handle = await fs.open(rawPath(path), O_PATH | constants.O_NOFOLLOW | flags).catch(nullIfMissing)
  if (!handle) return null
  const address = `/proc/self/fd/${handle.fd}`
  try {
    return await use({ address, fd: handle.fd, stats: await handle.stat() })
  } catch (error) {
    if (error instanceof Error) error.message = error.message.replace(new RegExp(`${address}\\b`, 'g'), () => shown)
    throw error
  } finally {
    await handle.close()
  }
}

function missing(path: string, what: string): Error {
  return Object.assign(new MusterError('failed', `${path}: no such ${what}.`), { code: 'ENOENT' })
}

export class HeldDirectory {
  /** The directory's path when it was opened. */
  readonly path: string
  readonly address: string
  readonly stats: Stats

  private constructor(path: string, { address, stats }: HeldInode) {
    this.path = path
    this.address = address
    this.stats = stats
  }

  /** Throws if a link lies on the way to `real`, or at its end. */
  static async open<T>(real: string, use: (directory: HeldDirectory) => Promise<T>): Promise<T> {
    const direct = await hold(real, real, constants.O_DIRECTORY, async (held) => {
      const isDirect = !CAN_HOLD || real === parse(real).root || (await fs.readlink(held.address)) === real
      return isDirect && held.stats.isDirectory() ? { value: await use(new HeldDirectory(real, held)) } : null
    })
    if (direct) return direct.value
    if (dirname(real) === real) throw missing(real, 'directory')
    // The kernel may spell a real path differently, as on a file system that ignores case. So go down step by step.
    return HeldDirectory.open(dirname(real), (parent) => parent.within(basename(real), use))
  }

  /** The path of an entry, for a call that does not follow a last link. */
  at(name: string): string | Buffer {
    return rawPath(this.address + sep + name)
  }

  look(name: string): Promise<Stats | null> {
    return fs.lstat(this.at(name)).catch(nullIfMissing)
  }

  async names(): Promise<string[]> {
    return (await fs.readdir(rawPath(this.address), 'buffer')).map(decodeRaw).sort()
  }

  /** Calls `use` with a subdirectory. Null if the entry is gone or is no directory, as a link to one is not. */
  enter<T>(name: string, use: (directory: HeldDirectory) => Promise<T>): Promise<T | null> {
    const path = join(this.path, name)
    return hold(this.address + sep + name, path, constants.O_DIRECTORY, async (held) =>
      held.stats.isDirectory() ? use(new HeldDirectory(path, held)) : null,
    )
  }

  /** As `enter`, for a directory that must be there. */
  async within<T>(name: string, use: (directory: HeldDirectory) => Promise<T>): Promise<T> {
    const done = await this.enter(name, async (directory) => ({ value: await use(directory) }))
    if (!done) throw missing(join(this.path, name), 'directory')
    return done.value
  }

  /** Holds an entry for a call that would follow a link. Throws if the entry is a link, or is gone. */
  async hold<T>(name: string, use: (held: HeldInode) => Promise<T>): Promise<T> {
    const path = join(this.path, name)
    const done = await hold(this.address + sep + name, path, 0, async (held) => {
      if (held.stats.isSymbolicLink()) throw new MusterError('failed', `${path} became a link, which is not followed.`)
      return { value: await use(held) }
    })
    if (!done) throw missing(path, 'file or directory')
    return done.value
  }

  /** On a symbolic link, this sets only the owner. */
  async setOwnership(name: string, { uid, gid, mode }: Ownership): Promise<void> {
    const stats = await fs.lstat(this.at(name))
    const isOwned = (uid ?? stats.uid) === stats.uid && (gid ?? stats.gid) === stats.gid
    // Changing the owner clears both the set-uid and the set-gid bit, so the mode comes last.
    if (!isOwned && mode === undefined && stats.isFile() && stats.mode & 0o6000)
      return this.hold(name, async (file) => {
        await fs.chown(rawPath(file.address), uid ?? -1, gid ?? -1)
        await fs.chmod(rawPath(file.address), modeUnder(file.stats, { uid, gid }))
      })
    if (!isOwned) await fs.lchown(this.at(name), uid ?? -1, gid ?? -1)
    if (mode !== undefined && !stats.isSymbolicLink())
      await this.hold(name, ({ address }) => fs.chmod(rawPath(address), mode & 0o7777))
  }

  /** Removes an entry with all that is in it. Does nothing if it is gone. */
  async remove(name: string): Promise<void> {
    const isDirectory = await this.enter(name, async (inner) => {
      const { uid, mode } = inner.stats
      if (uid !== 0 && uid === process.geteuid?.() && (mode & 0o700) !== 0o700)
        await fs.chmod(rawPath(inner.address), mode | 0o700)
      for (const each of await inner.names()) await inner.remove(each)
      return true
    })
    await (isDirectory ? fs.rmdir : fs.unlink)(this.at(name)).catch((error) => {
      if (codeOf(error) !== 'ENOENT') throw error
    })
  }

  /** Lends a subdirectory that no other user can enter, in which to prepare files before they are moved into place. */
  async withScratch<T>(use: (scratch: HeldDirectory) => Promise<T>): Promise<T> {
    const name = draftName()
    try {
      await fs.mkdir(this.at(name), 0o700)
      return await this.within(name, async (scratch) => {
        if (!(await scratch.#isOursAndEmpty())) throw new MusterError('failed', `${this.path} is being tampered with.`)
        try {
          return await use(scratch)
        } finally {
          for (const each of await scratch.names()) await scratch.remove(each)
        }
      })
    } catch (error) {
      if (error instanceof Error) error.message = error.message.replaceAll(sep + name, '')
      throw error
    } finally {
      await fs.rmdir(this.at(name)).catch(() => {})
    }
  }

  async #isOursAndEmpty(): Promise<boolean> {
    if ((await this.names()).length > 0) return false
    if (this.stats.uid === (process.geteuid?.() ?? this.stats.uid)) return true
    // A file system may give all that is made on it one owner, as NFS does for root.
    const probe = await fs.open(this.at('probe'), 'wx')
    const { uid } = await probe.stat().finally(() => probe.close())
    await fs.unlink(this.at('probe'))
    return uid === this.stats.uid
  }
}

export const draftName = () => basename(draftOf('.'))

/** Calls `use` with the parent directory of a real path, and the path's last name. */
export function atEntry<T>(real: string, use: (directory: HeldDirectory, name: string) => Promise<T>): Promise<T> {
  return HeldDirectory.open(dirname(real), (directory) => use(directory, basename(real) || '.'))
}

export function holdPath<T>(real: string, use: (held: HeldInode) => Promise<T>): Promise<T> {
  return atEntry(real, (directory, name) => directory.hold(name, use))
}

export interface Entry {
  directory: HeldDirectory
  name: string
  path: string
  stats: Stats
  /** 0 for an entry of the directory where the walk began. */
  depth: number
}

/** Parents first, and never through a link. `visit` gives false to stay out of a directory. */
export async function walk(directory: HeldDirectory, visit: (entry: Entry) => unknown, depth = 0): Promise<void> {
  for (const name of await directory.names()) {
    const stats = await directory.look(name)
    if (!stats) continue
    const verdict = await visit({ directory, name, path: join(directory.path, name), stats, depth })
    if (verdict !== false && stats.isDirectory()) await directory.enter(name, (inner) => walk(inner, visit, depth + 1))
  }
}
