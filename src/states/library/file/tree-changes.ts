// What the states that manage a directory and all in it share.
import type { Stats } from 'node:fs'
import { globToRegExp } from '../../../base/glob.ts'
import { flag, octal } from '../../../functions/params.ts'
import { pythonRegExp } from '../../../value/python-regex.ts'
import { str } from '../../../value/python-text.ts'
import type { Plain, Value } from '../../../value/value.ts'
import { outcome, type StateContext, type StateResult, unchanged } from '../../declare.ts'
import { type Attributes, drift, makeDirectory, name, ownerParams, setAttributes, windowsParams } from './attributes.ts'
import { oneOrMore } from './source.ts'

export const treeParams = {
  name,
  ...ownerParams,
  file_mode: octal().optional(),
  clean: flag().default(false),
  exclude_pat: oneOrMore().default([]),
  ...windowsParams,
}

export type Changes = Map<string, Plain>

/** Globs, or regular expressions after `E@`, on a path within the directory. */
export function patternTest(patterns: Value[]): (path: string) => boolean {
  const regexes = patterns
    .map(str)
    .map((each) => (each.startsWith('E@') ? pythonRegExp(each.slice(2)) : globToRegExp(each)))
  return (path) => regexes.some((regex) => regex.test(path))
}

/** `old` is the directory that is at `real`, if one is. Gives what changes. */
export async function ensureDirectory(real: string, old: Stats | null, wanted: Attributes, { test }: StateContext) {
  const differences = old ? drift(old, wanted) : { directory: 'new' }
  if (Object.keys(differences).length === 0) return null
  if (!test) await (old ? setAttributes : makeDirectory)(real, wanted)
  return differences
}

const REMOVALS_NAMED = 20

export function summary(path: string, changes: Changes, removed: string[], { test }: StateContext): StateResult {
  const all = Object.fromEntries(removed.length > 0 ? [...changes, ['removed', removed]] : changes)
  if (Object.keys(all).length === 0) return unchanged(`Directory ${path} is in the correct state`)
  if (!test) return outcome(true, `Directory ${path} updated`, all)
  const named = removed.slice(0, REMOVALS_NAMED).map((each) => `\n${each} would be removed`)
  const more = removed.length > named.length ? `\nand ${removed.length - named.length} more` : ''
  return outcome(null, `Directory ${path} would be updated${named.join('')}${more}`, all)
}
