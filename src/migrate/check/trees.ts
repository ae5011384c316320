// The files that a check reads: the folders that it was given, or all that the config serves.

import { realpath } from 'node:fs/promises'
import { isAbsolute, join, relative, resolve } from 'node:path'
import { MusterError, messageOf } from '../../base/errors.ts'
import type { Log } from '../../base/log.ts'
import type { Settings } from '../../config/settings.ts'
import { reactorOptions } from '../../features/reactor/options.ts'
import { isDirectory } from '../../os/files/directories.ts'
import { walk } from '../../os/files/walk.ts'
import { localFiles, ownEnvironments } from '../../sources/local-files.ts'
import { localTree, type Tree, treeOfEnvironments } from '../../states/tree.ts'
import { filesMatching } from '../files-matching.ts'
import { type Finding, unsupported } from './finding.ts'

export interface TreeFile {
  /** Relative to the root, as in a `salt://` URL. */
  path: string
  /** Where the file can be read on this host. */
  local: string
  /** The path to show to the operator. */
  shown: string
}

/** One environment of states or of pillar. */
export interface CheckedTree {
  isPillar: boolean
  files: TreeFile[]
  /** The links that muster would not follow. */
  findings: Finding[]
}

export interface Selection {
  /** If both `states` and `pillar` are empty, the config's roots are checked. */
  states: string[]
  pillar: string[]
  saltenv: string | undefined
}

const isHidden = (path: string) => /(^|\/)\./.test(path)

export async function treesToCheck(selection: Selection, settings: Settings, log: Log): Promise<CheckedTree[]> {
  const { states, pillar, saltenv } = selection
  const folders = (roots: string[], isPillar: boolean) =>
    read(localTree(new Map([['base', roots]])), 'base', roots, isPillar)
  for (const folder of [...states, ...pillar]) {
    if (!(await isDirectory(folder)))
      throw new MusterError('unavailable', `${folder} is not a folder. Give the root of a tree, such as /srv/salt.`)
  }
  if (states.length + pillar.length > 0) return Promise.all([folders(states, false), folders(pillar, true)])

  const served = treeOfEnvironments(ownEnvironments({ settings, log, files: localFiles(settings, log) }))
  const environments = saltenv ? [saltenv] : [...new Set(['base', ...settings.fileRoots.keys()])]
  const trees = await Promise.all([
    ...environments.map((env) => read(served, env, settings.fileRoots.get(env) ?? [], false)),
    ...[...settings.states.pillarRoots.values()].map((roots) => folders(roots, true)),
  ])
  if (saltenv && trees[0]?.files.length === 0)
    throw new MusterError('unavailable', `the environment '${saltenv}' has no file, or does not exist.`)
  return [...trees, await reactionsOnDisk(settings)]
}

/** The reactor files that have absolute paths. Those with `salt://` URLs are checked with the served trees. */
async function reactionsOnDisk(settings: Settings): Promise<CheckedTree> {
  const { rules } = reactorOptions.of(settings)
  const patterns = rules.flatMap(({ files }) => files.filter((file) => isAbsolute(file)))
  const paths = (await Promise.all(patterns.map(filesMatching))).flat()
  return { isPillar: false, files: paths.map((path) => ({ path, local: path, shown: path })), findings: [] }
}

async function read(tree: Tree, env: string, roots: string[], isPillar: boolean): Promise<CheckedTree> {
  const files: TreeFile[] = []
  const findings: Finding[] = []
  const realRoots = await Promise.all(roots.map((root) => realpath(root).catch(() => resolve(root))))
  for (const path of (await tree.list(env, '')).filter((each) => !isHidden(each))) {
    const local = await tree.locate(env, path).catch(() => null)
    if (local === null) continue
    const index = realRoots.findIndex((root) => !relative(root, local).startsWith('..'))
    const url = `salt://${path}${env === 'base' ? '' : `?saltenv=${env}`}`
    files.push({
      path,
      local,
      shown: index < 0 ? url : join(roots[index] ?? '', relative(realRoots[index] ?? '', local)),
    })
  }
  for (const root of roots) {
    for await (const { path, entry } of walk(root, { enters: ({ path }) => !isHidden(path), skipsUnreadable: true })) {
      if (!entry.isSymbolicLink() || isHidden(path)) continue
      await tree
        .locate(env, path)
        .catch((error) => findings.push({ file: join(root, path), ...unsupported(1, messageOf(error)) }))
    }
  }
  return { isPillar, files, findings }
}
