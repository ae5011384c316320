// The one way in which states and pillar read the files of an environment.
import { readdir, readFile, realpath, stat } from 'node:fs/promises'
import { join, posix, sep } from 'node:path'
import { codeOf, MusterError } from '../core/errors.ts'
import type { Roots } from '../core/settings.ts'
import type { FunctionContext } from '../modules/context.ts'

export interface Tree {
  environments(): Promise<string[]>
  /** The files under a directory, or all for `''`, as sorted paths from the root. */
  list(env: string, directory: string): Promise<string[]>
  /** Where on this host the file can be read, or null if the environment lacks it. */
  locate(env: string, path: string): Promise<string | null>
}

/** What `salt://` names on this host. */
export function stateTree({ settings }: FunctionContext): Tree {
  const { fileRoots, masterless } = settings.states
  if (fileRoots || masterless) return localTree(fileRoots ?? new Map([['base', ['/srv/salt']]]))
  const refuse = () =>
    Promise.reject(new MusterError('unavailable', 'This host has no state files. Set file_roots in its config.'))
  return { environments: refuse, list: refuse, locate: refuse }
}

export async function readTreeText(tree: Tree, env: string, path: string): Promise<string | null> {
  const file = await tree.locate(env, path)
  return file === null ? null : readFile(file, 'utf8')
}

/** For `catch`: a path that is not there is null. One that cannot be read stays an error. */
export function nullIfMissing(error: unknown): null {
  if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return null
  throw error
}

/** Holds only regular files whose real path is under one of the environment's roots. */
export function localTree(roots: Roots): Tree {
  const resolved = new Map<string, Promise<string[]>>()
  function realRoots(env: string): Promise<string[]> {
    const dirs =
      resolved.get(env) ??
      Promise.all((roots.get(env) ?? []).map((dir) => realpath(dir).catch(nullIfMissing))).then((all) =>
        all.filter((dir) => dir !== null),
      )
    resolved.set(env, dirs)
    return dirs
  }
  async function within(dirs: string[], path: string) {
    const real = await realpath(path).catch(nullIfMissing)
    return real !== null && dirs.some((dir) => join(real, sep).startsWith(join(dir, sep)))
      ? { real, stats: await stat(real) }
      : null
  }
  async function walk(dirs: string[], root: string, path: string, above: string[]): Promise<string[]> {
    const found = await within(dirs, join(root, path))
    if (found?.stats.isFile()) return above.length > 0 ? [path] : []
    if (!found?.stats.isDirectory() || above.includes(found.real)) return []
    const names = (await readdir(found.real)).filter((name) => name !== '.git')
    const below = names.map((name) => walk(dirs, root, posix.join(path, name), [...above, found.real]))
    return (await Promise.all(below)).flat()
  }
  return {
    environments: async () => [...roots.keys()],
    async list(env, directory) {
      const dirs = await realRoots(env)
      const lists = await Promise.all(dirs.map((root) => walk(dirs, root, directory, [])))
      return [...new Set(lists.flat())].sort()
    },
    async locate(env, path) {
      const dirs = await realRoots(env)
      for (const root of dirs) {
        const found = await within(dirs, join(root, path))
        if (found?.stats.isFile()) return found.real
      }
      return null
    },
  }
}

/** Null for any other kind of source. `?saltenv=` overrides `env`. */
export function parseSaltUrl(url: string, env: string): { env: string; path: string } | null {
  const [, path, named] = /^salt:\/\/\/*(.*?)(?:\?saltenv=(.+))?$/s.exec(url) ?? []
  return path === undefined ? null : { env: named ?? env, path: posix.normalize(path).replace(/^\.$|\/$/, '') }
}
