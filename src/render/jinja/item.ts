// What a template computes with: the value model, and a few objects of the interpreter's own. Nothing here exposes a
// JavaScript property, so there is no path from a template to the runtime.
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { repr } from '../../value/python-text.ts'
import { Float, type Value } from '../../value/value.ts'

export type Item = null | boolean | bigint | Float | string | Uint8Array | Item[] | Mapping | Native
export type Mapping = Map<Item, Item>
export type Kwargs = Map<string, Item>

/** The interpreter is made of generators, which cost far less than promises, and yield only what must be awaited. */
export type Work<T> = Generator<Promise<Item>, T, Item>
export type Result = Item | Promise<Item> | Work<Item>

export function* settle(result: Result): Work<Item> {
  if (result instanceof Promise) return yield result
  return typeof result === 'object' && result !== null && 'next' in result ? yield* result : result
}

/** Fails the render. The statement that is running adds the file and the line. */
export function fail(reason: string): never {
  throw new MusterError('usage', reason)
}

export abstract class Native {
  abstract readonly typeName: string

  attribute(_name: string): Item | undefined {
    return undefined
  }

  /** For `in`; undefined if it is no container. */
  holds(_item: Item): boolean | undefined {
    return undefined
  }

  text(): string {
    return `<${this.typeName}>`
  }
}

export class Callable extends Native {
  readonly typeName: string = 'function'
  readonly call: (args: Item[], kwargs: Kwargs) => Result

  constructor(call: Callable['call']) {
    super()
    this.call = call
  }
}

/** An object with fixed attributes, or, as a namespace, with ones that `set` may change. */
export class Attributes extends Native {
  readonly typeName: string
  readonly attributes: Mapping

  constructor(typeName: string, attributes: Iterable<readonly [Item, Item]>) {
    super()
    this.typeName = typeName
    this.attributes = new Map(attributes)
  }

  override attribute(name: string): Item | undefined {
    return this.attributes.get(name)
  }
}

/** An imported template: what it defined, and what it printed. */
export class Module extends Attributes {
  readonly file: string
  readonly #output: string

  constructor(file: string, output: string, exports: Iterable<[string, Item]>) {
    super('template', exports)
    this.file = file
    this.#output = output
  }

  override text(): string {
    return this.#output
  }
}

/** Any use of a strict undefined is an error, except to test it or give it a default. A lax one is empty and false. */
export class Undefined extends Native {
  readonly typeName = 'Undefined'
  readonly reason: string
  readonly strict: boolean

  constructor(reason: string, strict = true) {
    super()
    this.reason = reason
    this.strict = strict
  }

  override text(): string {
    return this.strict ? fail(this.reason) : ''
  }
}

export function used(item: Item): Item {
  return item instanceof Undefined && item.strict ? fail(item.reason) : item
}

/** Python's other sequences are arrays with a mark, so that they are valid values without conversion. */
type SequenceKind = 'tuple' | 'generator' | 'view' | 'group' | 'set'
const sequenceKinds = new WeakMap<Item[], SequenceKind>()

export function marked(kind: SequenceKind | undefined, items: Item[]): Item[] {
  if (kind) sequenceKinds.set(items, kind)
  return items
}

const viewNames = new WeakMap<Item[], string>()

export function view(name: 'keys' | 'values' | 'items', items: Item[]): Item[] {
  viewNames.set(items, name)
  return marked('view', items)
}

export const kindOf = (items: Item[]) => sequenceKinds.get(items)
export const tuple = (items: Item[]) => marked('tuple', items)
export const isTuple = (items: Item[]) => kindOf(items) === 'tuple' || kindOf(items) === 'group'
export const isList = (item: Item) => Array.isArray(item) && kindOf(item) === undefined
export const pairsOf = (mapping: Mapping) => [...mapping].map(tuple)

export function typeName(item: Item): string {
  if (item === null) return 'NoneType'
  if (typeof item !== 'object') return typeof item === 'string' ? 'str' : typeof item === 'bigint' ? 'int' : 'bool'
  if (item instanceof Native) return item.typeName
  if (Array.isArray(item)) return kindOf(item) ?? 'list'
  return item instanceof Float ? 'float' : item instanceof Map ? 'dict' : 'bytes'
}

export function wrongType(item: Item, wanted: string): never {
  return fail(item instanceof Undefined ? item.reason : `expected ${wanted}, but got ${typeName(item)}`)
}

export function truthy(item: Item): boolean {
  if (typeof item !== 'object' || item === null) return Boolean(item)
  if (item instanceof Float) return item.value !== 0
  if (item instanceof Map) return item.size > 0
  if (item instanceof Native) return !(used(item) instanceof Undefined)
  return item.length > 0 || (Array.isArray(item) && kindOf(item) === 'generator')
}

/** A list is returned as it is, so copy the result before changing it. */
export function itemsOf(item: Item): Item[] {
  if (Array.isArray(item)) return item
  if (item instanceof Map) return [...item.keys()]
  if (typeof item === 'string' || item instanceof Uint8Array) checkCount(item.length)
  if (typeof item === 'string') return [...item]
  if (item instanceof Uint8Array) return [...item].map(BigInt)
  return used(item) instanceof Undefined ? [] : fail(`'${typeName(item)}' object is not iterable`)
}

export const isIterable = (item: Item) =>
  typeof item === 'string' || Array.isArray(item) || item instanceof Map || item instanceof Uint8Array

/** Python counts code points, where JavaScript counts UTF-16 units. */
export function characters(text: string): string | string[] {
  return /[\ud800-\udfff]/.test(text) ? [...text] : text
}

export function lengthOf(item: Item): number {
  if (typeof item === 'string') return characters(item).length
  if (item instanceof Map) return item.size
  if (Array.isArray(item) || item instanceof Uint8Array) return item.length
  return used(item) instanceof Undefined ? 0 : fail(`object of type '${typeName(item)}' has no len()`)
}

export const asText = (item: Item) => (typeof item === 'string' ? item : wrongType(item, 'a string'))
export const asMapping = (item: Item) => (item instanceof Map ? item : wrongType(item, 'a dict'))
export const asInteger = (item: Item) => (isInteger(item) ? BigInt(item) : wrongType(item, 'an integer'))
export const asCount = (item: Item) => Number(asInteger(item))
export const isInteger = (item: Item) => typeof item === 'bigint' || typeof item === 'boolean'
export const isNumber = (item: Item) => isInteger(item) || item instanceof Float

export function asNumber(item: Item): number {
  return item instanceof Float ? item.value : isInteger(item) ? Number(item) : wrongType(item, 'a number')
}

export function asBytes(item: Item): Buffer {
  return item instanceof Uint8Array ? Buffer.from(item) : Buffer.from(asText(item))
}

export function checkCount(count: number): void {
  if (count > limits.templateMaxItems) fail(`a value has more than ${limits.templateMaxItems} items`)
}

export function checkLength(length: number): void {
  if (length > limits.templateMaxChars) fail(`a text is longer than ${limits.templateMaxChars} characters`)
}

export function bounded<T extends Item>(item: T): T {
  if (typeof item === 'string' || item instanceof Uint8Array) checkLength(item.length)
  else if (Array.isArray(item)) checkCount(item.length)
  return item
}

/** Visits every leaf. A list may hold itself, or hold another many times over, so the walk is bounded. */
function walk(root: Item, visit: (native: Native) => void): void {
  let count = 0
  let length = 0
  const step = (item: Item, depth: number) => {
    checkCount(++count)
    if (depth > limits.valueMaxDepth)
      fail(`a value contains itself, or is nested more than ${limits.valueMaxDepth} deep`)
    if (typeof item === 'string') length += item.length
    else if (item instanceof Native) visit(item)
    else if (Array.isArray(item)) for (const member of item) step(member, depth + 1)
    else if (item instanceof Map) for (const pair of item) for (const member of pair) step(member, depth + 1)
  }
  step(root, 0)
  checkLength(length)
}

export function holdsNative(item: Item): boolean {
  let found = false
  walk(item, () => {
    found = true
  })
  return found
}

function assertValue(item: Item): asserts item is Value {
  walk(item, (native) => wrongType(native, 'data'))
}

/** The same object, once it is known to hold only data. */
export function asValue(item: Item): Value {
  assertValue(item)
  return item
}

/** Python's `str()`. */
export function show(item: Item): string {
  return typeof item === 'string' ? item : item instanceof Native ? item.text() : quote(item)
}

/** Python's `repr()`. */
export function quote(item: Item): string {
  if (typeof item === 'object') walk(item, () => {})
  return literal(item)
}

function literal(item: Item): string {
  if (item instanceof Native) return item instanceof Undefined ? 'Undefined' : `<${item.typeName}>`
  if (item instanceof Map) return `{${[...item].map((pair) => pair.map(literal).join(': ')).join(', ')}}`
  if (!Array.isArray(item)) return repr(item)
  if (kindOf(item) === 'generator') fail('a generator cannot be printed; put | list or | join after its filter')
  const members = item.map(literal).join(', ')
  if (kindOf(item) === 'view') return `dict_${viewNames.get(item) ?? 'keys'}([${members}])`
  if (kindOf(item) === 'set') return item.length > 0 ? `{${members}}` : 'set()'
  return isTuple(item) ? `(${members}${item.length === 1 ? ',' : ''})` : `[${members}]`
}
