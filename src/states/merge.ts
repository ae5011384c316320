// Salt's ways to lay one dict over another.

import type { MergeStrategy } from '../config/states.ts'
import { orderedLike } from '../render/yaml-dump.ts'
import { repr } from '../value/python-text.ts'
import { type Dict, isDict, type Value } from '../value/value.ts'

/** Changes `target`. Dicts merge key by key; any other value is replaced, but with `lists` a list gains what it lacks. */
export function mergeInto(target: Dict, over: Dict, lists = false): Dict {
  for (const [key, value] of [...over]) {
    const old = target.get(key)
    if (isDict(old) && isDict(value)) mergeInto(old, value, lists)
    else if (lists && Array.isArray(old) && Array.isArray(value)) target.set(key, union(old, value))
    else target.set(key, value)
  }
  return target
}

function union(old: Value[], more: Value[]): Value[] {
  const known = new Set(old.map(repr))
  return [...old, ...more.filter((item) => !known.has(repr(item)))]
}

/** A new dict, which shares nothing with either. */
export function merged(base: Dict, over: Dict, strategy: MergeStrategy = 'recurse', lists = false): Dict {
  if (strategy === 'overwrite') return deepCopy(orderedLike(base, new Map([...base, ...over])))
  return mergeInto(deepCopy(base), deepCopy(over), lists && strategy === 'recurse')
}

/** The `yaml` filter writes the keys of the copy in the same order as those of the original. */
export function deepCopy(dict: Dict): Dict {
  return orderedLike(dict, new Map([...dict].map(([key, item]) => [key, copyOf(item)])))
}

export const copyOf = (value: Value): Value =>
  isDict(value) ? deepCopy(value) : Array.isArray(value) ? value.map(copyOf) : value
