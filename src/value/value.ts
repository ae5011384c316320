// The one value model, from the command line to the store. It is Python's, since Salt's files rely on that.

/** A float. Integers are bigints, so `1.0` and `1` stay apart and no integer loses digits. */
export class Float {
  readonly value: number

  constructor(value: number) {
    this.value = value
  }
}

export type Value = null | boolean | bigint | Float | string | Uint8Array | Value[] | Dict

/** Keeps its order, and the types of its keys. */
export type Dict = Map<Value, Value>

/** What is convenient to write in JavaScript, and has one reading as a value. */
export type Plain =
  Value | number | undefined | readonly Plain[] | ReadonlyMap<Plain, Plain> | { readonly [key: string]: Plain }

export function isDict(value: Value | undefined): value is Dict {
  return value instanceof Map
}

export const dictOrEmpty = (value: Value | undefined): Dict => (isDict(value) ? value : new Map())

/** Whole numbers become integers, objects become dicts, and `undefined` becomes null. A value stays as it is. */
export function toValue(plain: unknown): Value {
  if (plain === undefined || plain === null) return null
  if (typeof plain === 'string' || typeof plain === 'boolean' || typeof plain === 'bigint') return plain
  if (typeof plain === 'number') return Number.isInteger(plain) ? BigInt(plain) : new Float(plain)
  if (typeof plain !== 'object') throw new TypeError(`a ${typeof plain} is not a value`)
  if (plain instanceof Float || plain instanceof Uint8Array) return plain
  if (Array.isArray(plain)) return plain.map(toValue)
  return toDict(plain)
}

export function toDict(plain: object): Dict {
  const dict: Dict = new Map()
  if (plain instanceof Map) plain.forEach((item, key) => void dict.set(toValue(key), toValue(item)))
  else for (const key of Object.keys(plain)) dict.set(key, toValue(Reflect.get(plain, key)))
  return dict
}
