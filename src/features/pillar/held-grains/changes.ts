// The differences between two sets of one minion's grains.
import { decodeValue, encodeValue } from '../../../value/codec.ts'
import { repr } from '../../../value/python-text.ts'
import { type Dict, isDict, type Value } from '../../../value/value.ts'

/** With no value, the grain is gone. */
export interface Change {
  name: Value
  value: Value | undefined
}

export function isSame(one: Value | undefined, other: Value | undefined): boolean {
  return one === undefined || other === undefined ? one === other : one === other || repr(one) === repr(other)
}

/** Drops `id` and `site`, which the grant sets, `pid`, which is new at every start, and keys that are not scalars. */
export function ownClaims(grains: Dict): Dict {
  const isOwn = ([name, value]: [Value, Value]): boolean =>
    typeof name !== 'object' && name !== 'id' && name !== 'site' && (name !== 'pid' || typeof value !== 'bigint')
  return new Map([...grains].filter(isOwn))
}

export function decodeClaims(bytes: Uint8Array): Dict {
  try {
    const grains = decodeValue(bytes)
    return isDict(grains) ? ownClaims(grains) : new Map()
  } catch {
    return new Map()
  }
}

export function changesBetween(before: Dict, after: Dict): Change[] {
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((name) => !isSame(before.get(name), after.get(name)))
    .map((name) => ({ name, value: after.get(name) }))
}

export function withChanges(grains: Dict, changes: Change[]): Dict {
  const changed = new Map(grains)
  for (const { name, value } of changes) {
    if (value === undefined) changed.delete(name)
    else changed.set(name, value)
  }
  return changed
}

export function encodeChange({ name, value }: Change): Uint8Array {
  return encodeValue(value === undefined ? [name] : [name, value])
}

export function decodeChange(bytes: Uint8Array): Change {
  const pair = decodeValue(bytes)
  const [name = null, value] = Array.isArray(pair) ? pair : []
  return { name, value }
}
