import path from 'node:path'
import * as v from 'valibot'
import type { Address } from '../base/address.ts'
import { parseAddress } from '../base/address.ts'
import { parseDurationMs } from '../base/duration.ts'
import { MusterError } from '../base/errors.ts'
import { parseAmount, parseCount } from '../protocol/amount.ts'
import type { Amount } from '../protocol/job.ts'
import { Name } from '../protocol/names.ts'
import { repr, str } from '../value/python-text.ts'
import { type Dict, Float, isDict, type Value } from '../value/value.ts'

interface Origin {
  /** Names the flag, or the file, line and key, that holds the value at these keys. */
  where(keys: string[]): string
  /** What a relative path starts from. */
  directory: string
  warnings?: string[]
}

/** A configured value that knows where it was written. Each reader gives one type, or an error that names the place. */
export class Entry {
  readonly value: Value
  readonly #keys: string[]
  readonly #origin: Origin
  /** The same, but with `0777` and `1.10` as they were typed, where YAML reads 777 and 1.1. */
  readonly #typed: Value

  constructor(value: Value, keys: string[], origin: Origin, typed = value) {
    this.value = value
    this.#typed = typed
    this.#keys = keys
    this.#origin = origin
  }

  get where(): string {
    return this.#origin.where(this.#keys)
  }

  wrong(problem: string): MusterError {
    return new MusterError('usage', `${this.where}: ${problem}`)
  }

  warn(problem: string): void {
    this.#origin.warnings?.push(`${this.where}: ${problem}`)
  }

  #expected(what: string): MusterError {
    const found = isDict(this.value) ? 'a map' : Array.isArray(this.value) ? 'a list' : repr(this.value)
    return this.wrong(`expected ${what}, but found ${found}.`)
  }

  text(): string {
    return this.#words(this.#typed)
  }

  #words(value = this.value): string {
    if (typeof value === 'string' || typeof value === 'bigint' || value instanceof Float) return str(value)
    throw this.#expected(typeof value === 'boolean' ? 'text (put quotes around yes, no, on and off)' : 'one value')
  }

  name(): string {
    const result = v.safeParse(Name, this.text())
    if (result.success) return result.output
    throw this.wrong(`${repr(this.text())} ${result.issues[0].message}.`)
  }

  boolean(): boolean {
    if (typeof this.value === 'boolean') return this.value
    throw this.#expected('true or false')
  }

  choice<T>(choices: ReadonlyMap<string, T>): T {
    const chosen = choices.get(str(this.value).toLowerCase())
    if (chosen !== undefined) return chosen
    throw this.#expected(`one of ${[...choices.keys()].join(', ')}`)
  }

  count(least = 0): number {
    return parseCount(this.#words(), this.where, least)
  }

  port(): number {
    if (this.count() <= 65535) return this.count()
    throw this.#expected('a port from 0 to 65535')
  }

  amount(): Amount {
    return parseAmount(this.#words(), this.where)
  }

  durationMs(): number {
    return parseDurationMs(this.#words(), this.where)
  }

  path(): string {
    if (this.text() === '') throw this.#expected('a path')
    return path.resolve(this.#origin.directory, this.text())
  }

  address(defaultPort?: number): Address {
    return parseAddress(this.text(), this.where, defaultPort)
  }

  dict(): Dict {
    if (isDict(this.value)) return this.value
    throw this.#expected('a map of keys to values')
  }

  entries(): [string, Entry][] {
    const values = [...this.dict().values()]
    const typed = isDict(this.#typed) && this.#typed.size === values.length ? this.#typed : this.dict()
    return [...typed].map(([key, item], at) => {
      return [str(key), new Entry(values[at] ?? null, [...this.#keys, str(key)], this.#origin, item)]
    })
  }

  /** One value stands for a list of one. */
  items(): Entry[] {
    if (!Array.isArray(this.value)) return [this]
    const typed = Array.isArray(this.#typed) ? this.#typed : this.value
    return this.value.map((item, at) => new Entry(item, this.#keys, this.#origin, typed[at]))
  }

  /** As `items`, where text may also hold several with commas between them. */
  commaItems(): Entry[] {
    const words = this.items().flatMap((item) => item.text().split(','))
    return words.filter((word) => word.trim()).map((word) => new Entry(word.trim(), this.#keys, this.#origin))
  }
}
