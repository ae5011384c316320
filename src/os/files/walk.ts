// Walks a directory tree by path. To change a tree that other users can write, use held-directory.ts instead.
import type { Dirent } from 'node:fs'
import { readdir } from 'node:fs/promises'
import { join, parse, sep } from 'node:path'
import { nullIfMissing } from '../../base/errors.ts'
import { fileNameTest, hasWildcard } from '../../base/glob.ts'

export interface Walked {
  /** From the root, with `/` between its parts. */
  path: string
  entry: Dirent
  /** 1 for what is directly in the root. */
  depth: number
}

interface WalkOptions {
  enters?: (directory: Walked) => boolean
  /** Skips directories that cannot be read. One that has vanished is always skipped. */
  skipsUnreadable?: boolean
}

/** All that is under `root`, each directory before its content. No link below the root is followed. */
export function walk(root: string, { enters, skipsUnreadable }: WalkOptions = {}): AsyncIterable<Walked> {
  async function* visit(prefix: string, depth: number): AsyncIterable<Walked> {
    const listing = readdir(join(root, prefix), { withFileTypes: true })
    for (const entry of (await listing.catch(skipsUnreadable ? () => null : nullIfMissing)) ?? []) {
      const found = { path: prefix + entry.name, entry, depth }
      yield found
      if (entry.isDirectory() && (enters?.(found) ?? true)) yield* visit(`${found.path}/`, depth + 1)
    }
  }
  return visit('', 1)
}

/** As a shell's glob, for the parts of a path below `root`. A plain name need not exist. */
export async function matchingUnder(root: string, parts: string[]): Promise<string[]> {
  let paths = ['']
  for (const part of parts) {
    const below = paths.map(async (path) => {
      const names = hasWildcard(part)
        ? (await readdir(join(root, path)).catch(nullIfMissing))?.filter(fileNameTest(part))
        : [part]
      return (names ?? []).sort().map((name) => (path === '' ? name : `${path}/${name}`))
    })
    paths = (await Promise.all(below)).flat()
  }
  return paths
}

/** As `matchingUnder`, for a whole path. */
export async function expandGlob(pattern: string): Promise<string[]> {
  const { root } = parse(pattern)
  return (await matchingUnder(root, pattern.slice(root.length).split(sep))).map((path) => join(root, path))
}
