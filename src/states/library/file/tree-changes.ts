// What the states that manage a directory and all in it share.
import type { Stats } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { nullIfMissing } from '../../../base/errors.ts'
import { globToRegExp } from '../../../base/glob.ts'
import { flag, octal } from '../../../functions/params.ts'
import { removeTree } from '../../../modules/file/move-tree.ts'
import { readable } from '../../../os/files/raw-bytes.ts'
import { pythonRegExp } from '../../../value/python-regex.ts'
import { str } from '../../../value/python-text.ts'
import type { Value } from '../../../value/value.ts'
import { change, type Plan, steps, unchanged } from '../../plan.ts'
import { combine, outcome } from '../../result.ts'
import {
  type Attributes,
  drift,
  ensureParent,
  makeDirectory,
  name,
  ownerParams,
  setAttributes,
  windowsParams,
} from './attributes.ts'
import { owned, ownershipDifference, parentDifferences, pathDifference, stateAt } from './difference.ts'
import { oneOrMore } from './source.ts'

export const treeParams = {
  name,
  ...ownerParams,
  file_mode: octal().optional(),
  clean: flag().default(false),
  exclude_pat: oneOrMore().default([]),
  ...windowsParams,
}

/** Globs, or regular expressions after `E@`, on a path within the directory. */
export function patternTest(patterns: Value[]): (path: string) => boolean {
  const regexes = patterns
    .map(str)
    .map((each) => (each.startsWith('E@') ? pythonRegExp(each.slice(2)) : globToRegExp(each)))
  return (path) => regexes.some((regex) => regex.test(path))
}

/** A directory as its state names it, and as a real path. */
interface Place {
  name: string
  real: string
}

export const shownIn = (top: Place, real: string) => readable(join(top.name, relative(top.real, real)))

/** `old` is the directory that is there, if one is. */
export async function planDirectory(
  { name, real }: Place,
  old: Stats | null,
  wanted: Attributes,
  makedirs: boolean,
): Promise<Plan> {
  if (!old) {
    const difference = pathDifference(real, null, owned({ type: 'directory' }, wanted))
    const differences = [...(await parentDifferences(real, makedirs)), difference]
    return change(differences, [name, 'made'], { [name]: { directory: 'new' } }, async () => {
      await ensureParent(real, makedirs, wanted)
      await makeDirectory(real, wanted)
    })
  }
  const changes = drift(old, wanted)
  if (Object.keys(changes).length === 0) return unchanged()
  const difference = ownershipDifference(real, old, wanted)
  return change(difference, [name, 'updated'], { [name]: changes }, () => setAttributes(real, wanted))
}

/** `paths` are real paths, parents first. One that is gone by the time of the action is skipped. */
export async function planRemoval(paths: string[], changes = {}): Promise<Plan> {
  if (paths.length === 0) return unchanged()
  const all = new Set(paths)
  const differences = []
  for (const path of paths) differences.push(pathDifference(path, await stateAt(path), null))
  return change(differences, [paths[0] ?? '', 'removed'], changes, async () => {
    for (const path of paths) if (!all.has(dirname(path))) await removeTree(path).catch(nullIfMissing)
  })
}

const REMOVALS_NAMED = 20

/** The parts, and then the removal of what is `doomed`, with one report for all. */
export async function planTree(top: Place, parts: Plan[], doomed: string[]): Promise<Plan> {
  const removed = doomed.map((real) => shownIn(top, real))
  return steps([...parts, await planRemoval(doomed, { removed })], (results) => {
    const { result, changes } = combine(results)
    if (changes.size === 0) return outcome(true, `Directory ${top.name} is in the correct state`)
    if (result) return outcome(true, `Directory ${top.name} updated`, changes)
    const named = removed.slice(0, REMOVALS_NAMED).map((each) => `\n${each} would be removed`)
    const more = removed.length > named.length ? `\nand ${removed.length - named.length} more` : ''
    return outcome(result, `Directory ${top.name} would be updated${named.join('')}${more}`, changes)
  })
}
