// `a.b`, `a[b]` and `a[b:c]`. An attribute falls back on the item of that name, and an item on the attribute.
import type { Method } from './builtin.ts'
import { DICT_METHODS, LIST_METHODS, TUPLE_METHODS } from './collection-methods.ts'
import { lookUp } from './compare.ts'
import { formatItem } from './format.ts'
import {
  asCount,
  asMapping,
  Callable,
  characters,
  checkLength,
  fail,
  type Item,
  isInteger,
  isList,
  isTuple,
  itemsOf,
  type Kwargs,
  kindOf,
  marked,
  Native,
  quote,
  show,
  typeName,
  Undefined,
} from './item.ts'
import { spend } from './single-use.ts'
import { BYTES_METHODS, TEXT_METHODS } from './text-methods.ts'

export function attributeOf(object: Item, name: string): Item {
  const own = ownAttribute(object, name)
  if (own !== undefined) return own
  const item = object instanceof Map ? object.get(name) : undefined
  return item === undefined ? missing(object, name) : item
}

export function itemAt(object: Item, key: Item): Item {
  let item: Item | undefined
  if (object instanceof Map) item = isList(key) || key instanceof Map ? undefined : lookUp(object, key)
  else if (isInteger(key) && typeof object === 'string') item = characters(object).at(Number(key))
  else if (isInteger(key) && (Array.isArray(object) || object instanceof Uint8Array))
    item = itemsOf(object).at(Number(key))
  if (item === undefined && typeof key === 'string') item = ownAttribute(object, key)
  return item === undefined ? missing(object, key) : item
}

export function missing(object: Item, key: Item): Undefined {
  if (object instanceof Undefined) fail(object.reason)
  const owner = object === null ? "'None'" : `'${typeName(object)} object'`
  return new Undefined(`${owner} has no ${typeof key === 'string' ? 'attribute' : 'element'} ${quote(key)}`)
}

export function ownAttribute(object: Item, name: string): Item | undefined {
  if (object instanceof Native) return object.attribute(name)
  if (object instanceof Map) return bound(object, DICT_METHODS.get(name))
  if (object instanceof Uint8Array) return bound(object, BYTES_METHODS.get(name))
  if (typeof object === 'string') return bound(object, FORMAT_METHODS.get(name) ?? TEXT_METHODS.get(name))
  if (!Array.isArray(object)) return undefined
  if (kindOf(object) === 'group' && (name === 'grouper' || name === 'list')) return object[name === 'list' ? 1 : 0]
  return bound(object, (isTuple(object) ? TUPLE_METHODS : LIST_METHODS).get(name))
}

const ITERATING = new Set<unknown>([TEXT_METHODS.get('join'), LIST_METHODS.get('extend'), DICT_METHODS.get('update')])

function bound<Self>(self: Self, method: Method<Self> | undefined): Callable | undefined {
  return method && new Callable((args, kwargs) => method(self, ITERATING.has(method) ? args.map(spend) : args, kwargs))
}

export function slice(object: Item, [start = null, stop = null, stride = null]: Item[]): Item {
  if (typeof object !== 'string' && !Array.isArray(object) && !(object instanceof Uint8Array))
    return missing(object, 'slice')
  const step = stride === null ? 1 : asCount(stride)
  if (step === 0) fail("a slice's step cannot be zero")
  const all = typeof object === 'string' ? characters(object) : itemsOf(object)
  const [low, high] = step > 0 ? [0, all.length] : [-1, all.length - 1]
  const place = (index: number) => Math.max(low, Math.min(high, index < 0 ? index + all.length : index))
  const first = start === null ? (step > 0 ? low : high) : place(asCount(start))
  const end = stop === null ? (step > 0 ? high : low) : place(asCount(stop))
  if (typeof all === 'string' && step === 1) return all.slice(first, end)
  const items = Array.from({ length: Math.ceil((end - first) / step) }, (_, index) => all[first + index * step] ?? null)
  if (Array.isArray(object)) return marked(isTuple(object) ? 'tuple' : undefined, items)
  return typeof object === 'string' ? items.join('') : Uint8Array.from(items, asCount)
}

const FORMAT_METHODS = new Map<string, Method<string>>([
  ['format', format],
  [
    'format_map',
    (text, [names = null]) => format(text, [], new Map([...asMapping(names)].map(([key, item]) => [show(key), item]))),
  ],
])

const FIELD = /\{\{|\}\}|\{([^{}!:.[]*)((?:\.\w+|\[[^\]]*\])*)(?:!([rsa]))?(?::((?:[^{}]|\{[^{}]*\})*))?\}|[{}]/g

/** Python's `str.format`. It is here because its fields reach into attributes and items. */
function format(template: string, args: Item[], kwargs: Kwargs): string {
  let automatic = 0
  let length = 0
  const expand = (text: string): string =>
    text.replace(FIELD, (all, name: string | undefined, path: string, conversion: string | undefined, spec = '') => {
      if (name === undefined) return all.length === 2 ? all.charAt(0) : fail(`a single ${all} in a format string`)
      let item = /^\d*$/.test(name) ? args[name === '' ? automatic++ : Number(name)] : kwargs.get(name)
      if (item === undefined) fail(`format has no argument for {${name}}`)
      for (const [, attribute, key = ''] of path.matchAll(/\.(\w+)|\[([^\]]*)\]/g))
        item = attribute ? attributeOf(item, attribute) : itemAt(item, /^\d+$/.test(key) ? BigInt(key) : key)
      const piece = formatItem(conversion ? (conversion === 's' ? show(item) : quote(item)) : item, expand(spec))
      length += piece.length
      checkLength(length)
      return piece
    })
  return expand(template)
}
