// `clean: True`: a directory keeps what its state and that state's requisites manage, and loses the rest.
import { dirname, join, relative } from 'node:path'
import { MusterError } from '../../../base/errors.ts'
import type { Arguments, Params } from '../../../functions/declare.ts'
import { refuseRoot } from '../../../modules/file/move-tree.ts'
import { HeldDirectory, walk } from '../../../os/files/held-directory.ts'
import { isWithin, look, realPath, realPlace } from '../../../os/files/real-path.ts'
import type { Value } from '../../../value/value.ts'
import type { Chunk } from '../../compile/chunk.ts'
import type { StateContext } from '../../declare.ts'
import { name } from './attributes.ts'
import { listSource, pathsOf, selectionParams } from './source-tree.ts'
import { patternTest } from './tree-changes.ts'

/** What a clean keeps, as real paths. */
interface Kept {
  paths: string[]
  /** Directories that are kept with everything in them. */
  trees: string[]
}

/** The argument that names the path which a state manages, by its module. */
const PATH_ARGUMENTS: Record<string, string> = {
  file: 'name',
  archive: 'name',
  virtualenv: 'name',
  git: 'target',
  pkgrepo: 'file',
}
const MANAGE_NOTHING = ['absent', 'missing', 'pruned', 'accumulated']

const argumentOf = (chunk: Chunk, key: string) => (key === 'name' ? chunk.name : chunk.args.get(key))

/** What another state manages is read from its arguments and not its run, since `onlyif` or `unless` may skip it. */
function argumentsOf<P extends Params>(params: P, chunk: Chunk): Arguments<P> {
  const entries = Object.entries(params).map(([key, param]) => {
    const read = param.read(argumentOf(chunk, key))
    if (!read)
      throw new MusterError('usage', `The ${key} of the required state '${chunk.id}' must be ${param.expects}.`)
    return [key, read.value]
  })
  return Object.fromEntries(entries)
}

async function managedBy(chunk: Chunk, root: string, context: StateContext): Promise<Kept> {
  const key = PATH_ARGUMENTS[chunk.module]
  const path = key && !MANAGE_NOTHING.includes(chunk.fun) && name.read(argumentOf(chunk, key))?.value
  if (!path) return { paths: [], trees: [] }
  const place = await realPlace(path)
  const real = chunk.fun === 'symlink' ? place : await realPath(path).catch(() => place)
  const own = { ...context, chunk }
  const listed = (within: string[]) => ({ paths: [place, ...within.map((each) => join(real, each))], trees: [] })
  if (!isWithin(real, root) && !isWithin(root, real)) return listed([])
  if (chunk.fun === 'recurse') return listed(pathsOf(await listSource(argumentsOf(selectionParams, chunk), own)))
  if (chunk.module === 'archive') {
    const { archiveParams, openArchive } = await import('./archive-source.ts')
    return listed([...(await openArchive(argumentsOf(archiveParams, chunk), own)).members.keys()])
  }
  // A directory that is or holds the cleaned one says nothing about what is in it. A clone or a copy does.
  return { paths: [place], trees: chunk.fun === 'directory' && isWithin(root, real) ? [] : [real] }
}

/** The real paths that a clean of `root` removes, parents first. `own` are those that its state manages. */
export async function planClean(
  root: string,
  own: string[],
  exclude: Value[],
  context: StateContext,
): Promise<string[]> {
  refuseRoot(root)
  if (!(await look(root))?.isDirectory()) return []
  const kept: Kept[] = [{ paths: own, trees: [] }]
  for (const chunk of context.required) kept.push(await managedBy(chunk, root, context))
  const trees = new Set(kept.flatMap((each) => each.trees))
  if ([...trees].some((tree) => isWithin(root, tree))) return []
  const spared = new Set<string>()
  const spare = (path: string) => {
    for (let above = path; above.length > root.length && !spared.has(above); above = dirname(above)) spared.add(above)
  }
  for (const path of [...trees, ...kept.flatMap((each) => each.paths)]) spare(path)
  const isExcluded = patternTest(exclude)
  const found: string[] = []
  await HeldDirectory.open(root, (directory) =>
    walk(directory, ({ path }) => {
      context.session.host.signal.throwIfAborted()
      found.push(path)
      if (isExcluded(relative(root, path))) spare(path)
      return !trees.has(path)
    }),
  )
  return found.filter((path) => !spared.has(path))
}
