// The order in which Python sorts texts and keys.
import { type Dict, Float, type Value } from './value.ts'

/** By code point. JavaScript's own order is by UTF-16 unit, which differs beyond U+FFFF. */
export function compareText(left: string, right: string): number {
  let at = 0
  while (at < left.length && left.charCodeAt(at) === right.charCodeAt(at)) at++
  return (left.codePointAt(at) ?? -1) - (right.codePointAt(at) ?? -1)
}

/** Keys that Python cannot compare, such as texts beside numbers, stay in their order. */
export function sortedEntries(dict: Dict): [Value, Value][] {
  const entries = [...dict]
  if (entries.every(([key]) => typeof key === 'string')) return entries.sort(([a], [b]) => compareText(`${a}`, `${b}`))
  if (entries.some(([key]) => Number.isNaN(size(key)))) return entries
  return entries.sort(([a], [b]) =>
    typeof a === 'bigint' && typeof b === 'bigint' ? Number(a - b) : size(a) - size(b),
  )
}

function size(key: Value): number {
  if (key instanceof Float) return key.value
  return typeof key === 'bigint' || typeof key === 'boolean' ? Number(key) : Number.NaN
}
