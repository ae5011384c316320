// Jinja's filters on sequences, and those that Salt takes from Python's itertools.
import { randomInt } from 'node:crypto'
import { itemAt } from '../access.ts'
import { calculate, sum } from '../arithmetic.ts'
import { type Builtin, keyword, type Library, signatures, variadic } from '../builtin.ts'
import { equal, order, sortedBy } from '../compare.ts'
import {
  asCount,
  asMapping,
  asText,
  checkCount,
  fail,
  type Item,
  itemsOf,
  type Kwargs,
  lengthOf,
  marked,
  pairsOf,
  show,
  truthy,
  tuple,
  Undefined,
  type Work,
} from '../item.ts'
import { join } from '../text-methods.ts'

const generator = (items: Item[]) => marked('generator', items)

export const SEQUENCE_FILTERS = [
  ...signatures<Item>({
    list: (items) => [...itemsOf(items)],
    'length|count': (items) => BigInt(lengthOf(items)),
    first: (items) => pick(itemsOf(items), 0),
    last: (items) => pick(itemsOf(items), -1),
    random: (items) => pick(itemsOf(items), randomInt(Math.max(1, lengthOf(items)))),
    reverse: (items) =>
      typeof items === 'string' ? [...items].reverse().join('') : generator(itemsOf(items).toReversed()),
    items: (mapping) => generator(mapping instanceof Undefined ? [] : pairsOf(asMapping(mapping))),
    'join(d, attribute)': (items, separator = '', path = null) =>
      join(itemsOf(items).map(getter(path)).map(show), show(separator)),
    'sum(attribute, start)': (items, path = null, start = 0n) => sum(itemsOf(items).map(getter(path)), start),
    // Salt's min and max replace Jinja's, and heed case unless they are told otherwise.
    'min(case_sensitive, attribute)': (items, heedCase = true, path = null) =>
      extreme(items, sortKey(path, heedCase), -1),
    'max(case_sensitive, attribute)': (items, heedCase = true, path = null) =>
      extreme(items, sortKey(path, heedCase), 1),
    'sort(reverse, case_sensitive, attribute)': (items, reverse = false, heedCase = false, paths = null) => {
      const keys = (typeof paths === 'string' ? paths.split(',') : [paths]).map((path) => sortKey(path, heedCase))
      return sortedBy(itemsOf(items), (item) => keys.map((key) => key(item)), truthy(reverse))
    },
    sorted_ignorecase: (items) => sortedBy(itemsOf(items), sortKey(null, false)),
    'dictsort(case_sensitive, by, reverse)': (mapping, heedCase = false, by = 'key', reverse = false) => {
      if (by !== 'key' && by !== 'value') fail("dictsort sorts by 'key' or by 'value'")
      return sortedBy(pairsOf(asMapping(mapping)), sortKey(by === 'key' ? 0n : 1n, heedCase), truthy(reverse))
    },
    'groupby(attribute, default, case_sensitive)': (items, path, fallback = null, heedCase = false) =>
      groupBy(itemsOf(items), getter(path, fallback), sortKey(path, heedCase, fallback)),
    'batch(linecount, fill_with)': (items, size, fill = null) =>
      generator(batches(itemsOf(items), positive(size), fill)),
    'slice(slices, fill_with)': (items, count, fill = null) =>
      generator(columns(itemsOf(items), positive(count), fill)),
    'compress(selectors)': (items, keep) => {
      const selectors = itemsOf(keep)
      return generator(itemsOf(items).filter((_, index) => truthy(selectors[index] ?? false)))
    },
    'permutations(r)': (items, size = null) => arrangements(items, size, (chosen, next) => !chosen.includes(next)),
    'combinations(r)': (items, size) => arrangements(items, size, (chosen, next) => next > (chosen.at(-1) ?? -1)),
    'combinations_with_replacement(r)': (items, size) =>
      arrangements(items, size, (chosen, next) => next >= (chosen.at(-1) ?? 0)),
    'random_sample(size)': (items, size) => shuffled(items).slice(0, asCount(size)),
    random_shuffle: shuffled,
  }),
  ...variadic<Item>({
    map,
    select: selector(true, false),
    reject: selector(false, false),
    selectattr: selector(true, true),
    rejectattr: selector(false, true),
    zip: (first, rest) => zip([first, ...rest], Math.min, null),
    zip_longest: (first, rest, kwargs) => zip([first, ...rest], Math.max, keyword(kwargs, 'fillvalue', null)),
    product: (first, rest, kwargs) => product(itemsOf(calculate('*', [first, ...rest], keyword(kwargs, 'repeat', 1n)))),
  }),
]

function pick(items: Item[], index: number): Item {
  return items.length > 0 ? (items.at(index) ?? null) : new Undefined('the sequence is empty, so it has no such item')
}

function positive(item: Item): number {
  checkCount(asCount(item))
  return asCount(item) > 0 ? asCount(item) : fail('the count must be at least 1')
}

/** Follows a path such as `address.lines.0`. */
function getter(path: Item, fallback: Item = null): (item: Item) => Item {
  const parts =
    typeof path === 'string'
      ? path.split('.').map((part) => (/^\d+$/.test(part) ? BigInt(part) : part))
      : path === null
        ? []
        : [path]
  const step = (item: Item, part: Item) => {
    const found = itemAt(item, part)
    return fallback !== null && found instanceof Undefined ? fallback : found
  }
  return (item) => parts.reduce<Item>(step, item)
}

function sortKey(path: Item, heedCase: Item, fallback: Item = null): (item: Item) => Item {
  const get = getter(path, fallback)
  return (item) => {
    const key = get(item)
    return typeof key === 'string' && !truthy(heedCase) ? key.toLowerCase() : key
  }
}

function extreme(items: Item, key: (item: Item) => Item, direction: number): Item {
  if (lengthOf(items) === 0) fail('an empty sequence has no min or max')
  return itemsOf(items).reduce((best, item) => (order(key(item), key(best)) * direction > 0 ? item : best))
}

function groupBy(items: Item[], label: (item: Item) => Item, key: (item: Item) => Item): Item[] {
  const groups: Item[][] = []
  for (const item of sortedBy(items, key)) {
    const last = groups.at(-1)
    if (last && equal(key(last[0] ?? null), key(item))) last.push(item)
    else groups.push([item])
  }
  return groups.map((group) => marked('group', [label(group[0] ?? null), group]))
}

function batches(items: Item[], size: number, fill: Item): Item[] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) => {
    const batch = items.slice(index * size, (index + 1) * size)
    return fill === null ? batch : batch.concat(new Array(size - batch.length).fill(fill))
  })
}

function columns(items: Item[], count: number, fill: Item): Item[] {
  const longer = items.length % count
  const start = (index: number) => index * Math.floor(items.length / count) + Math.min(index, longer)
  return Array.from({ length: count }, (_, index) => {
    const column = items.slice(start(index), start(index + 1))
    return fill !== null && index >= longer ? [...column, fill] : column
  })
}

function shuffled(items: Item): Item[] {
  return sortedBy(itemsOf(items), () => BigInt(randomInt(2 ** 47)))
}

function zip(sequences: Item[], choose: (...lengths: number[]) => number, fill: Item): Item[] {
  const lists = sequences.map(itemsOf)
  const row = (index: number) => tuple(lists.map((list) => (index < list.length ? (list[index] ?? null) : fill)))
  return generator(Array.from({ length: choose(...lists.map((list) => list.length)) }, (_, index) => row(index)))
}

function product(sequences: Item[]): Item[] {
  let rows: Item[][] = [[]]
  for (const items of sequences.map(itemsOf)) {
    checkCount(rows.length * items.length * ((rows[0]?.length ?? 0) + 1))
    rows = rows.flatMap((row) => items.map((item) => [...row, item]))
  }
  return generator(rows.map(tuple))
}

function arrangements(sequence: Item, size: Item, mayFollow: (chosen: number[], next: number) => boolean): Item[] {
  const items = itemsOf(sequence)
  const places = [...items.keys()]
  let rows: number[][] = [[]]
  for (let length = 0; length < (size === null ? items.length : asCount(size)) && rows.length > 0; length++) {
    checkCount(rows.length * items.length * (length + 1))
    rows = rows.flatMap((row) => places.filter((next) => mayFollow(row, next)).map((next) => [...row, next]))
  }
  return generator(rows.map((row) => tuple(row.map((place) => items[place] ?? null))))
}

function* map(items: Item, [name, ...args]: Item[], kwargs: Kwargs, library: Library): Work<Item> {
  const all = truthy(items) ? itemsOf(items) : []
  if (name === undefined) {
    if (!kwargs.has('attribute')) fail("map needs a filter's name, or attribute=")
    return generator(all.map(getter(keyword(kwargs, 'attribute', null), keyword(kwargs, 'default', null))))
  }
  const results: Item[] = []
  for (const item of all) results.push(yield* library.applyInTurn('filter', asText(name), item, args, kwargs))
  return generator(results)
}

function selector(wanted: boolean, byAttribute: boolean): Builtin<Item> {
  return function* (items, given, kwargs, library) {
    const get = getter(byAttribute ? (given[0] ?? fail("selectattr and rejectattr need an attribute's name")) : null)
    const [test, ...args] = given.slice(byAttribute ? 1 : 0)
    const kept: Item[] = []
    for (const item of truthy(items) ? itemsOf(items) : []) {
      const verdict =
        test === undefined ? get(item) : yield* library.applyInTurn('test', asText(test), get(item), args, kwargs)
      if (truthy(verdict) === wanted) kept.push(item)
    }
    return generator(kept)
  }
}
