// The file server's view of the disk: only regular files whose real path is under a root.
import type { BigIntStats } from 'node:fs'
import { readdir, readlink, realpath, stat } from 'node:fs/promises'
import { isAbsolute, join, relative, resolve, sep } from 'node:path'
import { codeOf, MusterError } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import { chunksOf, contentOf } from '../os/files/content.ts'
import { type Listing, leavesRoots, pathParts, type ServedFile } from '../protocol/files.ts'
import type { Content } from '../protocol/names.ts'

const ABSENT = ['ENOENT', 'ENOTDIR', 'ELOOP', 'ENAMETOOLONG']

function nullIfAbsent(error: unknown): null {
  if (ABSENT.includes(codeOf(error) ?? '')) return null
  throw error
}

function isUnder(path: string, root: string): boolean {
  const way = relative(root, path)
  return way.split(sep)[0] !== '..' && !isAbsolute(way)
}

/** The folders of each environment. The first folder that has a path wins. */
export class Roots {
  readonly #roots: ReadonlyMap<string, string[]>
  /** By real path, the least recently used first. `stamp` changes whenever the file does. */
  readonly #hashes = new Map<string, { stamp: string; content: Promise<Content> }>()
  readonly #walks = new Map<string, Promise<Listing>>()
  readonly #resolving = new Map<string, Promise<string[]>>()

  constructor(roots: ReadonlyMap<string, string[]>) {
    this.#roots = roots
  }

  environments(): string[] {
    return [...this.#roots.keys()]
  }

  /** The real path of a file, or null if there is none. */
  async locate(path: string, saltenv: string): Promise<string | null> {
    return (await this.#look(path, saltenv))?.local ?? null
  }

  async #look(path: string, saltenv: string): Promise<{ local: string; stats: BigIntStats } | null> {
    const parts = pathParts(path)
    const roots = await this.#realRoots(saltenv)
    for (const root of roots) {
      const real = await realpath(join(root, ...parts)).catch(nullIfAbsent)
      if (real === null) continue
      if (!roots.some((other) => isUnder(real, other))) throw leavesRoots(path, saltenv)
      const stats = await stat(real, { bigint: true })
      if (stats.isFile()) return { local: real, stats }
    }
    return null
  }

  async find(path: string, saltenv: string): Promise<(ServedFile & { local: string }) | null> {
    const found = await this.#look(path, saltenv)
    if (!found) return null
    const { local, stats } = found
    const { ino, size, mtimeNs, ctimeNs, mode } = stats
    const stamp = [ino, size, mtimeNs, ctimeNs].join()
    const known = this.#hashes.get(local)
    const content = known?.stamp === stamp ? known.content : contentOf(chunksOf(local))
    this.#hashes.delete(local)
    // A file that was just written is not cached: a second write in the same clock tick would not change its stamp.
    const settled = Math.abs(Date.now() - Number(ctimeNs / 1_000_000n)) > 20
    if (settled) this.#hashes.set(local, { stamp, content })
    const [oldest] = this.#hashes.keys()
    if (oldest && this.#hashes.size > limits.fileHashesMax) this.#hashes.delete(oldest)
    content.catch(() => this.#hashes.delete(local))
    return { ...(await content), mode: Number(mode & 0o7777n), local }
  }

  /** Concurrent callers share one walk. `isWhole` says that the folder is all of an environment. */
  async list(saltenv: string, folder = '', isWhole = pathParts(folder).length === 0): Promise<Listing> {
    const parts = pathParts(folder)
    const name = JSON.stringify([saltenv, parts, isWhole])
    const walk = this.#walks.get(name) ?? this.#walk(saltenv, parts, isWhole).finally(() => this.#walks.delete(name))
    this.#walks.set(name, walk)
    return structuredClone(await walk)
  }

  async #walk(saltenv: string, start: string[], isWhole: boolean): Promise<Listing> {
    const roots = await this.#realRoots(saltenv)
    const [files, dirs, outside] = [new Set<string>(), new Set<string>(), new Set<string>()]
    const links = new Map<string, string>()
    const served = async (path: string, parts: string[]): Promise<string | null> => {
      const real = await realpath(path).catch(nullIfAbsent)
      if (real === null || roots.some((root) => isUnder(real, root))) return real
      // A link out of the roots fails a folder's listing, since Salt's copy of the folder would hold its target.
      if (!isWhole) throw leavesRoots(parts.join('/'), saltenv)
      const isFolder = (await stat(real).catch(() => null))?.isDirectory()
      outside.add(parts.join('/') + (isFolder ? '/' : ''))
      return null
    }
    const visit = async (dir: string, parts: string[], above: string[]): Promise<void> => {
      for (const entry of (await readdir(dir, { withFileTypes: true }).catch(nullIfAbsent)) ?? []) {
        const path = join(dir, entry.name)
        const own = [...parts, entry.name]
        const real = entry.isSymbolicLink() ? await served(path, own) : path
        if (entry.isSymbolicLink() && !links.has(own.join('/'))) {
          const target = await readlink(path)
          if (real !== null || roots.some((root) => isUnder(resolve(dir, target), root)))
            links.set(own.join('/'), target)
        }
        if (real === null || real === dir || above.includes(real)) continue
        const kind = entry.isSymbolicLink() ? await stat(real) : entry
        if (kind.isFile()) files.add(own.join('/'))
        if (kind.isDirectory()) dirs.add(own.join('/'))
        if (files.size + dirs.size + links.size + outside.size > limits.listingMaxEntries)
          throw new MusterError('failed', `'${saltenv}' has over ${limits.listingMaxEntries} files. List one folder.`)
        if (kind.isDirectory()) await visit(real, own, [...above, dir])
      }
    }
    for (const root of roots) {
      const dir = await served(join(root, ...start), start)
      if (dir !== null) await visit(dir, start, [])
    }
    return { files: [...files].sort(), dirs: [...dirs].sort(), links: [...links].sort(), outside: [...outside].sort() }
  }

  /** Resolved at each use, since a root is often a link that a deployment moves. Concurrent callers share the work. */
  #realRoots(saltenv: string): Promise<string[]> {
    const resolving =
      this.#resolving.get(saltenv) ??
      Promise.all((this.#roots.get(saltenv) ?? []).map((root) => realpath(root).catch(nullIfAbsent)))
        .then((roots) => roots.filter((root) => root !== null))
        .finally(() => this.#resolving.delete(saltenv))
    this.#resolving.set(saltenv, resolving)
    return resolving
  }
}
