// Python's equality and order, and the dict lookups that depend on them.
import { compareText } from '../../core/python-order.ts'
import { Float } from '../../core/value.ts'
import {
  asText,
  checkCount,
  fail,
  type Item,
  isList,
  isNumber,
  isTuple,
  itemsOf,
  type Mapping,
  Native,
  typeName,
  Undefined,
  used,
} from './item.ts'

const magnitude = (item: boolean | bigint | Float) => (item instanceof Float ? item.value : BigInt(item))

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
    return left.every((item, index) => same(item, right[index] ?? null, steps))
  }
  if (left instanceof Map && right instanceof Map) {
    if (left.size !== right.size) return false
    return [...left].every(([key, item]) => has(right, key) && same(item, lookUp(right, key) ?? null, steps))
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

export function contains(container: Item, item: Item): boolean {
  if (typeof container === 'string') return container.includes(asText(item))
  if (container instanceof Map) return has(container, item)
  const held = container instanceof Native ? container.holds(item) : undefined
  if (held !== undefined) return held
  const items = itemsOf(container)
  return typeof item === 'string' ? items.includes(item) : items.some((member) => equal(member, item))
}

export function distinct(items: Item[]): Item[] {
  const seen: Mapping = new Map()
  const containers: Item[] = []
  return items.filter((item) => {
    const isContainer = Array.isArray(item) || item instanceof Map
    if (isContainer ? contains(containers, item) : has(seen, item)) return false
    if (isContainer) containers.push(item)
    else store(seen, item, null)
    return true
  })
}

/** A Map tells objects apart by identity, so this finds the key that Python would take for the same one. */
export function keyIn(mapping: Mapping, key: Item): Item {
  if (typeof key === 'string' || key === null || mapping.has(key)) return key
  if (isList(used(key)) || key instanceof Map) fail(`a ${typeName(key)} cannot be a key of a dict`)
  if (typeof key === 'bigint' && key !== 0n && key !== 1n) return key
  for (const other of mapping.keys()) if (equal(other, key)) return other
  return key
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
