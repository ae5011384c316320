// Filters on lists and dicts as data: defaults, paths, sets and comparisons.
import { limits } from '../../../base/limits.ts'
import { traverseKeys } from '../../../value/traverse.ts'
import { Float } from '../../../value/value.ts'
import { missing, ownAttribute } from '../access.ts'
import { signatures, variadic } from '../builtin.ts'
import { extend, update } from '../collection-methods.ts'
import { distinct, equal, keyFinder, membership, without } from '../compare.ts'
import {
  asCount,
  asMapping,
  asText,
  asValue,
  Callable,
  fail,
  type Item,
  isIterable,
  isList,
  isTuple,
  itemsOf,
  kindOf,
  type Mapping,
  marked,
  quote,
  show,
  truthy,
  Undefined,
} from '../item.ts'

const isCollection = (item: Item) => isIterable(item) && typeof item !== 'string'
const asList = (item: Item) => (Array.isArray(item) && isList(item) ? item : fail('the last key does not hold a list'))

export const DATA_FILTERS = [
  ...signatures<Item>({
    'default|d(default_value, boolean)': (item, fallback = '', orFalse = false) =>
      item instanceof Undefined || (truthy(orFalse) && !truthy(item)) ? fallback : item,
    'attr(name)': (item, name) => {
      const found = ownAttribute(item, asText(name))
      return found === undefined ? missing(item, name) : found
    },
    'traverse(key, default, delimiter)': (item, path, fallback = null, delimiter = ':') => {
      const keys = Array.isArray(path) ? path.map(show) : show(path).split(asText(delimiter))
      const found = traverseKeys(asValue(item), keys)
      return found === undefined ? fallback : found
    },
    sequence: (item) => (item instanceof Map || (Array.isArray(item) && kindOf(item) !== 'generator') ? item : [item]),
    is_list: isList,
    is_iter: isCollection,
    unique: (items) => setOf(itemsOf(items), items),
    'union(lst2)': (items, others) => setOf([...itemsOf(items), ...itemsOf(others)], items, others),
    'intersect(lst2)': (items, others) => setOf(itemsOf(items).filter(membership(others)), items, others),
    'difference(lst2)': (items, others) => setOf(without(items, others), items, others),
    'symmetric_difference(lst2)': (items, others) =>
      setOf([...without(items, others), ...without(others, items)], items, others),
    'mysql_to_dict(key)': (lines, key) => tableRows(itemsOf(lines).map(asText), key),
    'flatten(levels, preserve_nulls)': (items, levels = null, keepNulls = false) =>
      flatten(asValue(items), levels === null ? limits.valueMaxDepth : asCount(levels), truthy(keepNulls)),
    'compare_lists(new)': (old, now) =>
      new Map(
        Object.entries({ new: without(now, old), old: without(old, now) }).filter(([, items]) => items.length > 0),
      ),
    'compare_dicts(new)': (old, now) => compareDicts(asMapping(old), asMapping(now)),
    'set_dict_key_value(keys, value, delimiter, ordered_dict)': atPath((_, item) => item),
    'update_dict_key_value(keys, value, delimiter, ordered_dict)': atPath((old, item) =>
      update(asMapping(old ?? new Map()), [item]),
    ),
    'append_dict_key_value(keys, value, delimiter, ordered_dict)': atPath((old, item) => extended(old, [item])),
    'extend_dict_key_value(keys, value, delimiter, ordered_dict)': atPath(extended),
  }),
  ...variadic<Item>({
    method_call(item, [name = null, ...args], kwargs) {
      const method = ownAttribute(item, asText(name))
      return method instanceof Callable ? method.call(args, kwargs) : null
    },
  }),
]

/** Salt gives a set where Python could hash every operand, and else a list. */
function setOf(items: Item[], ...operands: Item[]): Item[] {
  const isHashable = (item: Item) =>
    typeof item === 'string' || (Array.isArray(item) && (isTuple(item) || kindOf(item) === 'generator'))
  return marked(operands.every(isHashable) ? 'set' : undefined, distinct(items))
}

/** The rows of a table as the mysql client draws it, by one column. */
function tableRows(lines: string[], key: Item): Mapping {
  const cellsOf = (line: string) =>
    line
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.trim())
  const [names = [], ...rows] = lines.filter((line) => line !== '' && !line.startsWith('+')).map(cellsOf)
  const table: Mapping = new Map()
  for (const cells of rows) {
    if (cells.length < names.length) fail(`a row of the table has ${cells.length} of ${names.length} columns`)
    const row: Mapping = new Map(names.map((name, index) => [name, numberOrText(cells[index] ?? '')]))
    table.set(row.get(key) ?? fail(`the table has no column ${quote(key)}`), row)
  }
  return table
}

function numberOrText(cell: string): Item {
  if (/^[+-]?\d+$/.test(cell)) return BigInt(cell)
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(cell) ? new Float(Number(cell)) : cell
}

function flatten(items: Item, levels: number, keepNulls: boolean): Item[] {
  return itemsOf(items).flatMap((item) => {
    if (!keepNulls && (item === null || item === 'None' || item === 'null')) return []
    return isCollection(item) && levels > 0 ? flatten(item, levels - 1, keepNulls) : [item]
  })
}

function compareDicts(old: Mapping, now: Mapping): Mapping {
  const [oldKey, newKey] = [keyFinder(old), keyFinder(now)]
  const changes: Mapping = new Map()
  for (const key of distinct([...now.keys(), ...old.keys()])) {
    const sides = [old.get(oldKey(key)), now.get(newKey(key))]
    const [before = '', after = ''] = sides
    if (sides.includes(undefined) || !equal(before, after))
      changes.set(key, new Map(Object.entries({ old: before, new: after })))
  }
  return changes
}

function extended(old: Item, items: Item): Item[] {
  const list = asList(old ?? [])
  extend(list, items)
  return list
}

/** A filter that changes a dict in place at a path, making the dicts on the way, and returns it. */
function atPath(change: (old: Item, item: Item) => Item) {
  return (root: Item, path: Item, item: Item, delimiter: Item = ':'): Item => {
    const keys = asText(path).split(asText(delimiter))
    const last = keys.pop() ?? ''
    let mapping = asMapping(root)
    for (const key of keys) {
      const found = mapping.get(key)
      const next: Mapping = found instanceof Map ? found : new Map()
      mapping.set(key, next)
      mapping = next
    }
    mapping.set(last, change(mapping.get(last) ?? null, item))
    return root
  }
}
