// The files of one environment, from one place or from several laid over each other.

import type { GitPlace } from '../config/source-settings.ts'
import { type Listing, pathParts, type ServedFile } from '../protocol/files.ts'
import type { Roots } from './roots.ts'

export interface Environment {
  list(folder: string): Promise<Listing>
  /** The real path of a file, or null if there is none. */
  locate(path: string): Promise<string | null>
  /** As `locate`, with the file's hash. */
  find(path: string): Promise<(ServedFile & { local: string }) | null>
}

export interface Environments {
  environments(): Promise<string[]>
  environment(env: string): Promise<Environment>
}

export function environmentIn(roots: Roots, env: string): Environment {
  return {
    list: (folder) => roots.list(env, folder),
    locate: (path) => roots.locate(path, env),
    find: (path) => roots.find(path, env),
  }
}

/** The first layer that has a path wins. Paths that `isIgnored` matches are neither listed nor found. */
export function layered(layers: Environment[], isIgnored: (path: string) => boolean = () => false): Environment {
  async function first<T>(path: string, look: (layer: Environment) => Promise<T | null>): Promise<T | null> {
    if (isIgnored(pathParts(path).join('/'))) return null
    for (const layer of layers) {
      const found = await look(layer)
      if (found !== null) return found
    }
    return null
  }
  return {
    async list(folder) {
      const listings = await Promise.all(layers.map((layer) => layer.list(folder)))
      const all = (kind: 'files' | 'dirs' | 'outside') =>
        [...new Set(listings.flatMap((listing) => listing[kind] ?? []))]
          .filter((path) => !isIgnored(path.replace(/\/$/, '')))
          .sort()
      const links = new Map(listings.flatMap((listing) => listing.links).reverse())
      return {
        files: all('files'),
        dirs: all('dirs'),
        links: [...links].filter(([path]) => !isIgnored(path)).sort(),
        outside: all('outside'),
      }
    },
    locate: (path) => first(path, (layer) => layer.locate(path)),
    find: (path) => first(path, (layer) => layer.find(path)),
  }
}

const startsWith = (parts: string[], start: string[]) => start.every((part, index) => parts[index] === part)

/** Serves a checkout's `root` at `mountpoint`. The checkout is opened only for a path below the mountpoint. */
export function mounted(open: () => Promise<Roots>, env: string, place: GitPlace): Environment {
  const [root, mountpoint] = [pathParts(place.root), pathParts(place.mountpoint)]
  const inner = (parts: string[]) => [...root, ...parts.slice(mountpoint.length)].join('/')
  const outer = (path: string) => [...mountpoint, ...path.split('/').slice(root.length)].join('/')
  async function at<T>(path: string, look: (roots: Roots, path: string) => Promise<T>): Promise<T | null> {
    const parts = pathParts(path)
    return startsWith(parts, mountpoint) ? look(await open(), inner(parts)) : null
  }
  return {
    async list(folder) {
      const parts = pathParts(folder)
      if (!startsWith(parts, mountpoint) && !startsWith(mountpoint, parts)) return { files: [], dirs: [], links: [] }
      const { files, dirs, links, outside = [] } = await (await open()).list(env, inner(parts), parts.length === 0)
      const above = mountpoint.map((_, depth) => mountpoint.slice(0, depth + 1).join('/')).slice(parts.length)
      return {
        files: files.map(outer),
        dirs: [...above, ...dirs.map(outer)],
        links: links.map(([path, target]) => [outer(path), target]),
        outside: outside.map(outer),
      }
    },
    locate: (path) => at(path, (roots, within) => roots.locate(within, env)),
    async find(path) {
      const file = await at(path, (roots, within) => roots.find(within, env))
      // Git knows only whether a file is executable. The other bits would be the agent's umask.
      return file && { ...file, mode: file.mode & 0o100 ? 0o755 : 0o644 }
    },
  }
}
