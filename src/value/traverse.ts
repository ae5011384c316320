// Paths such as `app:ports:0` into nested values, as Salt's grains.get and pillar.get follow them.
import { type Dict, Float, isDict, type Value } from './value.ts'

/** Undefined where the path leads nowhere. */
export function traverse(value: Value, path: string, delimiter: string): Value | undefined {
  return traverseKeys(value, delimiter === '' ? [path] : path.split(delimiter))
}

export function traverseKeys(value: Value, keys: readonly string[]): Value | undefined {
  let here: Value | undefined = value
  for (const key of keys) {
    here = isDict(here) ? inDict(here, key) : Array.isArray(here) ? inList(here, key) : undefined
    if (here === undefined) break
  }
  return here
}

const INTEGER = /^[-+]?\d+$/

/** A path is text, but YAML may have made the key a number, a boolean or null. */
function inDict(dict: Dict, key: string): Value | undefined {
  const found = dict.get(key)
  if (found !== undefined) return found
  if (INTEGER.test(key)) return dict.get(BigInt(key))
  if (/^(?:true|yes|on)$/i.test(key)) return dict.get(true)
  if (/^(?:false|no|off)$/i.test(key)) return dict.get(false)
  if (/^(?:None|null|~)$/.test(key)) return dict.get(null)
  if (!/^[-+]?\d*\.\d+$/.test(key)) return undefined
  return [...dict].find(([other]) => other instanceof Float && other.value === Number(key))?.[1]
}

/** The first dict in the list that has the key comes before the item at that index. */
function inList(list: Value[], key: string): Value | undefined {
  const isIndex = INTEGER.test(key)
  const wanted = isIndex ? BigInt(key) : key
  for (const item of list) if (isDict(item) && item.has(wanted)) return item.get(wanted)
  return isIndex ? list.at(Number(key)) : undefined
}
