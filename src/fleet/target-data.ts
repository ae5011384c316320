// Targets that look into grains or pillar, such as `role:web` and `app:port:80*`.
import { MusterError } from '../base/errors.ts'
import { globToRegExp } from '../base/glob.ts'
import { limits } from '../base/limits.ts'
import { pythonRegExp } from '../value/python-regex.ts'
import { repr, str } from '../value/python-text.ts'
import { traverseKeys } from '../value/traverse.ts'
import { type Dict, isDict, type Value } from '../value/value.ts'

type Test<T> = (subject: T) => boolean
type Syntax = 'glob' | 'regex'

/** Keys are matched exactly, and values without regard to case. The delimiter may also be part of the value. */
export function compileDataMatch(expression: string, delimiter: string, syntax: Syntax): Test<Dict> {
  if (delimiter === '' || !expression.includes(delimiter))
    throw new MusterError('usage', `${repr(expression)} needs a key and a value, as in role${delimiter || ':'}web`)
  const match = new DataMatch(delimiter, syntax)
  // A delimiter inside a regular expression leaves some readings invalid, but one of them must be valid.
  const faults = match.readings(expression).map(({ pattern }) => match.valueTest(pattern))
  const fault = faults.at(-1)
  if (fault instanceof MusterError && faults.every((test) => test instanceof MusterError)) throw fault
  return (data) => match.atPath(data, expression)
}

interface Reading {
  keys: string[]
  pattern: string
}

/** Splits and compiles each part of an expression once, however many minions it is tried on. */
class DataMatch {
  readonly #delimiter: string
  readonly #syntax: Syntax
  readonly #readings = new Map<string, Reading[]>()
  readonly #valueTests = new Map<string, RegExp | MusterError>()

  constructor(delimiter: string, syntax: Syntax) {
    this.#delimiter = delimiter
    this.#syntax = syntax
  }

  /** Every way to divide an expression into a path and a pattern, longest path first. */
  readings(expression: string): Reading[] {
    let readings = this.#readings.get(expression)
    if (readings) return readings
    const parts = expression.split(this.#delimiter)
    readings = parts
      .slice(0, limits.targetMaxDepth + 1)
      .map((_, at) => ({ keys: parts.slice(0, at), pattern: parts.slice(at).join(this.#delimiter) }))
    readings = readings.slice(1).reverse()
    this.#readings.set(expression, readings)
    return readings
  }

  valueTest(pattern: string): RegExp | MusterError {
    let test = this.#valueTests.get(pattern)
    if (test) return test
    try {
      const options = { anchored: true, ignoreCase: true }
      test = this.#syntax === 'glob' ? globToRegExp(pattern.toLowerCase()) : pythonRegExp(pattern, options)
    } catch (error) {
      if (!(error instanceof MusterError)) throw error
      test = error
    }
    this.#valueTests.set(pattern, test)
    return test
  }

  atPath(data: Dict, expression: string): boolean {
    return this.readings(expression).some(({ keys, pattern }) => {
      if (keys.length === 1 && keys[0] === '*') return this.#inDict(data, expression)
      const found = traverseKeys(data, keys)
      if (found === undefined) return false
      if (isDict(found)) return found.size > 0 && this.#inDict(found, pattern)
      if (!Array.isArray(found)) return this.#matches(found, pattern)
      return found.some((item) => (isDict(item) && this.#inDict(item, pattern)) || this.#matches(item, pattern))
    })
  }

  /** The pattern may name a key or a deeper path. A leading `*` stands for any key. */
  #inDict(dict: Dict, expression: string): boolean {
    const anyKey = expression.startsWith(`*${this.#delimiter}`)
    const pattern = anyKey ? expression.slice(1 + this.#delimiter.length) : expression
    if (pattern === '*' || dict.has(pattern) || this.atPath(dict, pattern)) return true
    if (!anyKey) return false
    return [...dict.values()].some((item) => {
      if (isDict(item)) return this.#inDict(item, pattern)
      return (Array.isArray(item) ? item : [item]).some((member) => this.#matches(member, pattern))
    })
  }

  #matches(value: Value, pattern: string): boolean {
    const test = this.valueTest(pattern)
    return test instanceof RegExp && test.test(str(value).toLowerCase())
  }
}
