// The methods of Python's list, tuple and dict.
import { orderedLike } from '../yaml-dump.ts'
import { type Method, signatures } from './builtin.ts'
import { equal, has, keyFinder, keyIn, lookUp, sortedBy, store } from './compare.ts'
import {
  asCount,
  bounded,
  checkCount,
  fail,
  type Item,
  itemsOf,
  type Kwargs,
  type Mapping,
  pairsOf,
  quote,
  truthy,
  tuple,
  view,
} from './item.ts'

/** Python's methods that change something return None. */
function changing<Self>(change: (self: Self, ...args: Item[]) => unknown): (self: Self, ...args: Item[]) => null {
  const method = (self: Self, ...args: Item[]) => {
    change(self, ...args)
    return null
  }
  // A builtin's `length` says how many arguments are required, so the wrapper must keep it.
  return Object.defineProperty(method, 'length', { value: change.length })
}

function indexOf(list: Item[], item: Item, start = 0): number {
  const first = start < 0 ? list.length + start : start
  const at = list.findIndex((member, index) => index >= first && equal(member, item))
  return at < 0 ? fail('the item is not in the list') : at
}

export function extend(list: Item[], items: Item): void {
  const added = [...itemsOf(items)]
  checkCount(list.length + added.length)
  for (const item of added) list.push(item)
}

export const TUPLE_METHODS = new Map<string, Method<Item[]>>(
  signatures<Item[]>({
    'index(value, start)': (list, item, start = 0n) => BigInt(indexOf(list, item, asCount(start))),
    'count(value)': (list, item) => BigInt(list.filter((member) => equal(member, item)).length),
  }),
)

export const LIST_METHODS = new Map<string, Method<Item[]>>([
  ...TUPLE_METHODS,
  ...signatures<Item[]>({
    'append(object)': changing((list, item) => bounded(list).push(item)),
    'extend(iterable)': changing(extend),
    'insert(index, object)': changing((list, index, item) => bounded(list).splice(asCount(index), 0, item)),
    'remove(value)': changing((list, item) => list.splice(indexOf(list, item), 1)),
    reverse: changing((list) => list.reverse()),
    clear: changing((list) => list.splice(0)),
    'sort(reverse)': changing((list, reverse = false) =>
      extend(
        list,
        sortedBy(list.splice(0), (item) => item, truthy(reverse)),
      ),
    ),
    copy: (list) => [...list],
    'pop(index)': (list, index = -1n) =>
      list.at(asCount(index)) === undefined
        ? fail('pop index out of range')
        : (list.splice(asCount(index), 1)[0] ?? null),
  }),
])

/** Python's `dict.update`: from a dict or a list of pairs, and then from keywords. */
export function update(mapping: Mapping, args: Item[], kwargs: Kwargs = new Map()): Mapping {
  if (args.length > 1) fail(`a dict is updated from one argument, not ${args.length}`)
  const keyOf = keyFinder(mapping)
  for (const source of args) {
    for (const pair of source instanceof Map ? source : itemsOf(source).map(itemsOf)) {
      const [key = null, item = null] = pair
      if (pair.length !== 2) fail('a dict is updated from a dict, or from a list of pairs')
      checkCount(mapping.set(keyOf(key), item).size)
    }
  }
  for (const [key, item] of kwargs) mapping.set(key, item)
  return mapping
}

function pop(mapping: Mapping, [key = null, fallback]: Item[]): Item {
  const item = lookUp(mapping, key)
  mapping.delete(keyIn(mapping, key))
  return item !== undefined ? item : fallback !== undefined ? fallback : fail(`the dict has no key ${quote(key)}`)
}

const get = (mapping: Mapping, key: Item, fallback: Item = null) =>
  has(mapping, key) ? (lookUp(mapping, key) ?? null) : fallback

export const DICT_METHODS = new Map<string, Method<Mapping>>([
  ['pop', pop],
  [
    'update',
    (mapping, args, kwargs) => {
      update(mapping, args, kwargs)
      return null
    },
  ],
  ...signatures<Mapping>({
    'get(key, default)': get,
    keys: (mapping) => view('keys', [...mapping.keys()]),
    values: (mapping) => view('values', [...mapping.values()]),
    items: (mapping) => view('items', pairsOf(mapping)),
    copy: (mapping) => orderedLike(mapping, new Map(mapping)),
    clear: changing((mapping) => mapping.clear()),
    'fromkeys(iterable, value)': (_, keys, item = null) => update(new Map(), [itemsOf(keys).map((key) => [key, item])]),
    'setdefault(key, default)': (mapping, key, fallback = null) => {
      if (!has(mapping, key)) store(mapping, key, fallback)
      return get(mapping, key)
    },
    popitem: (mapping) => {
      const pair = [...mapping].at(-1) ?? fail('the dict is empty')
      mapping.delete(pair[0])
      return tuple(pair)
    },
  }),
])
