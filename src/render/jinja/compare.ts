// Python's equality and order, and the dict lookups that depend on them.
import { compareText } from '../../value/python-order.ts'
import { Float } from '../../value/value.ts'
import {
  asText,
  checkCount,
  fail,
  type Item,
  isList,
  isNumber,
  isTuple,
  itemsOf,
  kindOf,
  type Mapping,
  Native,
  typeName,
  Undefined,
  used,
} from './item.ts'
import { ItemSet } from './item-set.ts'

const magnitude = (item: boolean | bigint | Float) => (item instanceof Float ? item.value : BigInt(item))

const isUnordered = (items: Item[]) => kindOf(items) === 'set' || kindOf(items) === 'view'

export function equal(left: Item, right: Item): boolean {
  return same(left, right, { count: 0 })
}

function same(left: Item, right: Item, steps: { count: number }): boolean {
  if (used(left) === used(right)) return true
  checkCount(++steps.count)
  if (isNumber(left) && isNumber(right))
    return magnitude(left) <= magnitude(right) && magnitude(left) >= magnitude(right)
  if (Array.isArray(left) && Array.isArray(right)) {
    if (left.length !== right.length || isTuple(left) !== isTuple(right)) return false
    if (isUnordered(left) && isUnordered(right)) return left.every(membership(right))
    return left.every((item, index) => same(item, right[index] ?? null, steps))
  }
  if (left instanceof Map && right instanceof Map) {
    if (left.size !== right.size) return false
    const keyOf = keyFinder(right)
    return [...left].every(([key, item]) => {
      const other = right.get(keyOf(key))
      return other !== undefined && same(item, other, steps)
    })
  }
  if (left instanceof Uint8Array && right instanceof Uint8Array) return Buffer.compare(left, right) === 0
  return left instanceof Undefined && right instanceof Undefined
}

/** Negative, zero or positive; NaN where a NaN takes part. */
export function order(left: Item, right: Item): number {
  if (typeof left === 'string' && typeof right === 'string') return compareText(left, right)
  if (isNumber(left) && isNumber(right)) {
    const [a, b] = [magnitude(left), magnitude(right)]
    return a < b ? -1 : a > b ? 1 : a <= b ? 0 : Number.NaN
  }
  if (Array.isArray(left) && Array.isArray(right) && isTuple(left) === isTuple(right)) {
    const at = left.findIndex((item, index) => index < right.length && !equal(item, right[index] ?? null))
    return at < 0 ? left.length - right.length : order(left[at] ?? null, right[at] ?? null)
  }
  if (left instanceof Uint8Array && right instanceof Uint8Array) return Buffer.compare(left, right)
  return fail(`cannot compare ${typeName(used(left))} with ${typeName(used(right))}`)
}

export function sortedBy(items: Item[], key: (item: Item) => Item, reverse = false): Item[] {
  const keyed = items.map((item) => ({ item, key: key(item) }))
  return keyed.sort((a, b) => (reverse ? order(b.key, a.key) : order(a.key, b.key))).map(({ item }) => item)
}

function contains(container: Item, item: Item): boolean {
  if (typeof container === 'string') return container.includes(asText(item))
  if (container instanceof Map) return has(container, item)
  const held = container instanceof Native ? container.holds(item) : undefined
  if (held !== undefined) return held
  const items = itemsOf(container)
  return typeof item === 'string' ? items.includes(item) : items.some((member) => equal(member, item))
}

/** As `contains`, for many items in a row, while the container stays as it is. */
export function membership(container: Item): (item: Item) => boolean {
  if (container instanceof Map) {
    const keyOf = keyFinder(container)
    return (item) => container.has(keyOf(item))
  }
  if (typeof container === 'string' || container instanceof Native) return (item) => contains(container, item)
  let texts: Set<Item> | undefined
  let members: ItemSet | undefined
  return (item) => {
    if (typeof item === 'string') {
      texts ??= new Set(itemsOf(container))
      return texts.has(item)
    }
    members ??= new ItemSet(itemsOf(container))
    return members.has(item)
  }
}

export function without(items: Item, others: Item): Item[] {
  const isOther = membership(others)
  return itemsOf(items).filter((item) => !isOther(item))
}

export function distinct(items: Item[]): Item[] {
  const seen = new ItemSet()
  return items.filter((item) => {
    const isNew = !seen.has(item)
    seen.add(item)
    return isNew
  })
}

/** Whether the Map may hold a key that is equal to this one in Python, but different in JavaScript. */
function needsSearch(mapping: Mapping, key: Item): boolean {
  if (typeof key === 'string' || key === null || mapping.has(key)) return false
  if (isList(used(key)) || key instanceof Map) fail(`a ${typeName(key)} cannot be a key of a dict`)
  return typeof key !== 'bigint' || key === 0n || key === 1n
}

/** A Map tells objects apart by identity, so this finds the key that Python would take for the same one. */
export function keyIn(mapping: Mapping, key: Item): Item {
  if (needsSearch(mapping, key)) for (const other of mapping.keys()) if (equal(other, key)) return other
  return key
}

/** As `keyIn`, for many keys in a row. Meanwhile the dict may gain only keys that this function has returned. */
export function keyFinder(mapping: Mapping): (key: Item) => Item {
  let keys: ItemSet | undefined
  return (key) => {
    if (needsSearch(mapping, key)) {
      keys ??= new ItemSet(mapping.keys())
      return keys.add(key)
    }
    keys?.add(key)
    return key
  }
}

export const has = (mapping: Mapping, key: Item) => mapping.has(keyIn(mapping, key))
export const lookUp = (mapping: Mapping, key: Item) => mapping.get(keyIn(mapping, key))

export function store(mapping: Mapping, key: Item, item: Item): void {
  mapping.set(keyIn(mapping, key), item)
  checkCount(mapping.size)
}

export const COMPARISONS = new Map<string, (left: Item, right: Item) => boolean>([
  ['==', equal],
  ['!=', (left, right) => !equal(left, right)],
  ['<', (left, right) => order(left, right) < 0],
  ['<=', (left, right) => order(left, right) <= 0],
  ['>', (left, right) => order(left, right) > 0],
  ['>=', (left, right) => order(left, right) >= 0],
  ['in', (left, right) => contains(right, left)],
  ['not in', (left, right) => !contains(right, left)],
])
