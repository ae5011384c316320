// The one way in which states and pillar read the files of an environment.

import { readFile } from 'node:fs/promises'
import type { FunctionContext } from '../modules/context.ts'
import { fileText } from '../os/file-text.ts'
import { complete, type LinkTest, type Listing } from '../protocol/files.ts'
import { type Environments, environmentIn } from '../sources/environment.ts'
import { ownEnvironments } from '../sources/local-files.ts'
import { Roots } from '../sources/roots.ts'

export interface Tree {
  environments(): Promise<string[]>
  /** The sorted paths under a directory, or all for `''`. A link that leaves the roots is an error if it `matters`. */
  list(env: string, directory: string, matters?: LinkTest): Promise<string[]>
  /** As `list`, with the directories and the links. Every link that leaves the roots is an error. */
  listing(env: string, directory: string): Promise<Listing>
  /** Where on this host the file can be read, or null if the environment lacks it. */
  locate(env: string, path: string): Promise<string | null>
  /** Only for a master's files: as `locate` for many paths, with null for each that is not cached on this host. */
  held?(env: string, paths: string[]): Promise<Map<string, string | null>>
  /** A file's permission bits, or null if the environment lacks it. */
  mode(env: string, path: string): Promise<number | null>
}

/** What `salt://` names on this host. */
export function stateTree({ settings, files, log }: FunctionContext): Tree {
  if (settings.states.masterless) return treeOfEnvironments(ownEnvironments({ settings, files, log }))
  return {
    environments: () => files.environments(),
    ...listings((env, directory) => files.list(env, directory)),
    locate: async (env, path) => (await files.fetch(path, env))?.local ?? null,
    held: async (env, paths) => (await files.held?.(paths, env)) ?? new Map(paths.map((path) => [path, null])),
    mode: async (env, path) => (await files.hash(path, env))?.mode ?? null,
  }
}

function listings(list: Tree['listing']): Pick<Tree, 'list' | 'listing'> {
  return {
    list: async (env, directory, matters = () => false) => complete(await list(env, directory), env, matters).files,
    listing: async (env, directory) => complete(await list(env, directory), env),
  }
}

export async function readTreeText(tree: Tree, env: string, path: string): Promise<string | null> {
  const file = await tree.locate(env, path)
  return file === null ? null : fileText(await readFile(file), path)
}

export function localTree(directories: ReadonlyMap<string, string[]>): Tree {
  const roots = new Roots(directories)
  return treeOfEnvironments({
    environments: async () => roots.environments(),
    environment: async (env) => environmentIn(roots, env),
  })
}

export function treeOfEnvironments({ environments, environment }: Environments): Tree {
  return {
    environments,
    ...listings(async (env, directory) => (await environment(env)).list(directory)),
    locate: async (env, path) => (await environment(env)).locate(path),
    mode: async (env, path) => (await (await environment(env)).find(path))?.mode ?? null,
  }
}
