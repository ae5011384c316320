// JMESPath knows only JavaScript's numbers and objects, so what it finds is traced back to the values that it was given.
import { repr, str } from '../../../value/python-text.ts'
import { Float, isDict, toValue, type Value } from '../../../value/value.ts'
import { fail } from '../item.ts'

export async function jsonQuery(data: Value, query: string): Promise<Value> {
  const { default: jmespath } = await import('jmespath')
  const containers = new Map<unknown, Value>()
  /** The values behind each number, by how Python prints them. */
  const numbers = new Map<number, Map<string, Value>>()
  let hasFloats = false

  function toPlain(value: Value): unknown {
    if (typeof value === 'bigint' || value instanceof Float) {
      const number = value instanceof Float ? value.value : Number(value)
      hasFloats ||= value instanceof Float
      numbers.set(number, (numbers.get(number) ?? new Map()).set(repr(value), value))
      return number
    }
    if (value instanceof Uint8Array) fail('json_query cannot search bytes')
    if (!isDict(value) && !Array.isArray(value)) return value
    const plain = isDict(value)
      ? Object.fromEntries([...value].map(([key, item]) => [str(key), toPlain(item)]))
      : value.map(toPlain)
    containers.set(plain, value)
    return plain
  }

  function wholeNumber(number: number): Value {
    const computed = [...query.matchAll(/\b(avg|sum|abs|length|ceil|floor|to_number)\s*\(/g)].map(([, name]) => name)
    const readings = new Map(numbers.get(number))
    if (computed.some((name) => name === 'avg' || (hasFloats && (name === 'sum' || name === 'abs'))))
      readings.set(repr(new Float(number)), new Float(number))
    if (readings.size === 0 || computed.some((name) => name !== 'avg'))
      readings.set(str(BigInt(number)), BigInt(number))
    // A query that is one function has that function's type.
    const outer = /^\s*(avg|length|ceil|floor)\s*\([^|]*\)\s*$/.exec(query)?.[1]
    if (outer) return outer === 'avg' ? new Float(number) : BigInt(number)
    const [only = null, ...others] = readings.values()
    return others.length === 0
      ? only
      : fail(`json_query cannot tell whether it found ${[...readings.keys()].join(' or ')}`)
  }

  function fromPlain(plain: unknown): Value {
    if (typeof plain === 'number' && Number.isInteger(plain)) return wholeNumber(plain)
    if (typeof plain !== 'object' || plain === null) return toValue(plain)
    const given = containers.get(plain)
    if (given) return given
    if (Array.isArray(plain)) return plain.map(fromPlain)
    return new Map(Object.entries(plain).map(([key, item]) => [key, fromPlain(item)]))
  }

  return fromPlain(jmespath.search(toPlain(data), query))
}
