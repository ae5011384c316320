// Decides what happens to an argument that a state's function does not take, for both a run and `muster check`.
import { str } from '../value/python-text.ts'
import { isTruthy } from '../value/truth.ts'
import type { Value } from '../value/value.ts'
import { REQUISITE_KEYS } from './compile/chunk.ts'
import type { StateFunction } from './declare.ts'

/** The keys that any state takes. Some only tune Salt's own machinery, and have no effect here. */
const COMMON_KEYS = new Set([
  ...REQUISITE_KEYS,
  ...'onlyif unless creates check_cmd retry failhard cmd_opts_exclude fire_event provider'.split(' '),
  ...'reload_modules reload_grains aggregate parallel saltenv __env__'.split(' '),
])

/** The commands of any state's checks take these. */
const CHECK_KEYS = ['cwd', 'env']

const UNSUPPORTED_EVERYWHERE = 'runas runas_password umask=None reload_pillar onfail_stop=True'

/** Under Salt's `aggregate`, one of these states takes over the packages of later ones, whatever their checks say. */
const AGGREGATING = /^pkg\.(installed|latest|removed|purged)$/

const wordsOf = (list = '') => list.split(/\s+/).filter(Boolean)

/** Each key of an `unsupported` list, with the values that pass. With none named, any false or empty one does. */
export function readUnsupported(list?: string): Map<string, string[]> {
  return new Map(
    wordsOf(list).map((word) => {
      const [key = word, passing] = word.split('=')
      return [key, passing?.split('|') ?? []]
    }),
  )
}

const unsupportedOf = new WeakMap<StateFunction, Map<string, string[]>>()

function passingValues(state: StateFunction, key: string): string[] | undefined {
  if (Object.hasOwn(state.params, key)) return undefined
  if (key === 'aggregate' && AGGREGATING.test(state.name)) return []
  const unsupported =
    unsupportedOf.get(state) ?? readUnsupported(`${UNSUPPORTED_EVERYWHERE} ${state.unsupported ?? ''}`)
  unsupportedOf.set(state, unsupported)
  return unsupported.get(key)
}

/**
 * - `taken`: the function gets it.
 * - `common`: the run deals with it, or it has no effect on a host.
 * - `unsupported`: it means something in Salt, and `isRefused` says which values fail the state.
 * - `stray`: it means nothing in Salt either.
 */
export function kindOfArgument(state: StateFunction, key: string): 'taken' | 'common' | 'unsupported' | 'stray' {
  if (Object.hasOwn(state.params, key)) return 'taken'
  if (passingValues(state, key)) return 'unsupported'
  if (COMMON_KEYS.has(key) || wordsOf(state.ignored).includes(key)) return 'common'
  if (Object.values(state.params).some(({ kind }) => kind === 'keywords')) return 'taken'
  return CHECK_KEYS.includes(key) ? 'common' : 'stray'
}

/** Whether this value asks for something that Salt would do, and muster does not. */
export function isRefused(state: StateFunction, key: string, value: Value): boolean {
  const passing = passingValues(state, key)
  if (!passing) return false
  return passing.length === 0 ? isTruthy(value) : !passing.includes(str(value))
}

/** Completes "does not support 'KEY'". */
export function exceptionFor(state: StateFunction, key: string): string {
  const passing = passingValues(state, key)?.filter((value) => value !== 'None') ?? []
  return passing.length > 0 ? ` other than ${passing.join(' or ')}` : ''
}
