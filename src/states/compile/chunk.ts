// One state, ready to run: Salt's low chunk.
import { MusterError } from '../../base/errors.ts'
import { str } from '../../value/python-text.ts'
import { type Dict, Float, isDict, type Value } from '../../value/value.ts'
import type { Origin } from './high.ts'
import { faultAt } from './sls.ts'

export interface Chunk extends Origin {
  id: string
  module: string
  fun: string
  name: string
  order: number
  /** All arguments except `name`, `names` and `order`. */
  args: Map<string, Value>
}

/** The requisites that decide whether and when a state runs, in the order that their targets are run. */
export const REQUISITES = [
  'require',
  'require_any',
  'watch',
  'watch_any',
  'prereq',
  'onfail',
  'onfail_any',
  'onfail_all',
  'onchanges',
  'onchanges_any',
  'prerequired',
] as const

export type Requisite = (typeof REQUISITES)[number]

/** The requisites that have an `_in` form. */
export const REVERSIBLE = ['require', 'watch', 'prereq', 'onfail', 'onchanges', 'listen', 'use'] as const

export const REQUISITE_KEYS = new Set([...REQUISITES, ...REVERSIBLE.flatMap((kind) => [kind, `${kind}_in`])])

/** `kind` is a module's name, `sls`, or `id` for any module. */
export interface Reference {
  kind: string
  pattern: string
}

export function referencesOf(chunk: Chunk, key: string): Reference[] {
  const written = chunk.args.get(key) ?? null
  if (written === null) return []
  if (!Array.isArray(written) && !isDict(written)) throw faultIn(chunk, `needs ${key} to be a list`)
  return [written].flat().flatMap((item): Reference[] => {
    if (!isDict(item)) return [{ kind: 'id', pattern: str(item) }]
    return [...item].flatMap(([kind, pattern]) => {
      if (isDict(pattern) || Array.isArray(pattern))
        throw faultIn(chunk, `needs each item of ${key} to name one state, as in '- pkg: nginx'`)
      return pattern === null ? [] : { kind: str(kind).replace(/\..*/, ''), pattern: str(pattern) }
    })
  })
}

/** One mapping is accepted in place of a list of one, except for the requisites that Salt checks. */
export function checkRequisites(chunk: Chunk): void {
  for (const [key, written] of chunk.args) {
    if (REQUISITE_KEYS.has(key)) referencesOf(chunk, key)
    if (isDict(written) && ['require', 'watch', 'prereq', 'onchanges'].includes(key))
      throw new MusterError(
        'usage',
        `The ${key} statement in state '${chunk.id}' in SLS '${chunk.sls || chunk.source.file}' needs to be formed as a list`,
      )
  }
}

export function faultIn({ source, id }: Pick<Chunk, 'source' | 'id'>, reason: string): Error {
  return faultAt(source, id, `'${id}' ${reason}`)
}

/** The key of a state's result in the return. */
export function tagOf({ module, id, name, fun }: Chunk): string {
  return [module, id, name, fun].join('_|-')
}

export function showChunk({ module, name, sls, env, id, args, order, fun }: Chunk): Dict {
  const place = Number.isInteger(order) ? BigInt(order) : new Float(order)
  const head = Object.entries({ state: module, name, __sls__: sls, __env__: env, __id__: id })
  return new Map<Value, Value>([...head, ...args, ['order', place], ['fun', fun]])
}
