import { type Dict, isDict } from './value.ts'

/** Lays one dict over another, key by key at every depth. Neither is changed, and the result shares their values. */
export function overlaid(under: Dict, over: Dict): Dict {
  const result = new Map(under)
  for (const [key, value] of over) {
    const old = result.get(key)
    result.set(key, isDict(old) && isDict(value) ? overlaid(old, value) : value)
  }
  return result
}
