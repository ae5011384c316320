// What a `file.recurse` takes from the state tree.
import { posix } from 'node:path'
import { MusterError } from '../../../base/errors.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { flag, integer } from '../../../functions/params.ts'
import { type Link, parseSaltUrl, pathParts } from '../../../protocol/files.ts'
import { str } from '../../../value/python-text.ts'
import type { StateContext } from '../../declare.ts'
import { environmentOf, oneOrMore } from './source.ts'
import { patternTest } from './tree-changes.ts'

export const selectionParams = {
  source: oneOrMore(),
  include_pat: oneOrMore().default([]),
  exclude_pat: oneOrMore().default([]),
  include_empty: flag().default(false),
  keep_symlinks: flag().default(false),
  maxdepth: integer().optional(),
}

/** By paths within the source. */
export interface SourceTree {
  files: [path: string, url: string][]
  links: Link[]
  /** Parents first. The source itself is the empty path. */
  directories: string[]
  /** The directories that hold a file, or that `include_empty` names. As in Salt, others keep their owner and mode. */
  managed: Set<string>
}

/** Lists the first source that is not empty. */
export async function listSource(args: Arguments<typeof selectionParams>, context: StateContext): Promise<SourceTree> {
  const isIncluded = patternTest(args.include_pat.length > 0 ? args.include_pat : ['*'])
  const isExcluded = patternTest(args.exclude_pat)
  const isWanted = (path: string) =>
    isIncluded(path) && !isExcluded(path) && path.split('/').length - 1 <= (args.maxdepth ?? Infinity)
  for (const source of args.source.map(str)) {
    const url = parseSaltUrl(source, environmentOf(context))
    if (!url) throw new MusterError('usage', 'file.recurse takes only salt:// sources.')
    const listing = await context.session.tree.listing(url.saltenv, url.path)
    const linked = new Map(args.keep_symlinks ? listing.links : [])
    const isBelowLink = (path: string): boolean => path.includes('/') && isLinked(posix.dirname(path))
    const isLinked = (path: string) => linked.has(path) || isBelowLink(path)
    const allFiles = listing.files.filter((path) => !isLinked(path))
    const empty = args.include_empty ? listing.dirs.filter((path) => !isLinked(path)) : []
    if (allFiles.length + empty.length + linked.size === 0) continue
    const within = (path: string) => pathParts(path).slice(pathParts(url.path).length).join('/')
    const query = source.includes('?') ? `?saltenv=${url.saltenv}` : ''
    const files = allFiles
      .map((file): [string, string] => [within(file), `salt://${file}${query}`])
      .filter(([path]) => isWanted(path))
    const links = [...linked]
      .filter(([path]) => !isBelowLink(path))
      .map(([path, target]): Link => [within(path), target])
      .filter(([path]) => isWanted(path))
    const above = (path: string) => path.split('/').map((_, depth, parts) => parts.slice(0, depth).join('/'))
    const named = empty.map(within).filter((path) => path !== '' && isWanted(path))
    const paths = [...[...files, ...links].map(([path]) => path), ...named.map((path) => `${path}/`)]
    const managed = new Set([...files.map(([path]) => above(path).at(-1) ?? ''), ...named])
    return { files, links, managed, directories: [...new Set(['', ...paths.flatMap(above)])] }
  }
  throw new MusterError('failed', `Source directory not found: ${args.source.map(str).join(', ')}`)
}

export const pathsOf = ({ files, links, directories }: SourceTree) => [
  ...directories,
  ...[...files, ...links].map(([path]) => path),
]
