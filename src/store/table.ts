import * as v from 'valibot'
import { messageOf } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import { decode, encode } from '../value/codec.ts'
import { Damage } from './damage.ts'
import type { Disk, Write } from './disk.ts'

interface Range {
  /** Only the keys that start with this. */
  under?: string
  after?: string
  reverse?: boolean
}

interface Repair<T> {
  replacement(key: string): T | undefined | Promise<T | undefined>
  /** For a record that has no replacement: whether the agent may not go on without it. */
  isVital?(key: string, bytes: Uint8Array): boolean
}

const PROBED_PAGES_MAX = 4
const asItIs = <T>(record: T): T => record

/**
 * The records of one kind, under one prefix. Writes are returned, so that a caller can commit several as one. A record
 * that cannot be read is set aside, and is then absent unless `repairWith` gives a replacement.
 */
export class Table<T> {
  readonly #disk: Disk
  readonly #prefix: string
  readonly #schema: v.GenericSchema<unknown, T>
  readonly #damage: Damage | undefined
  #repair: Repair<T> | undefined

  constructor(disk: Disk, name: string, schema: v.GenericSchema<unknown, T>) {
    this.#disk = disk
    this.#prefix = `${name}/`
    this.#schema = schema
    this.#damage = disk instanceof Damage ? disk : undefined
    this.#damage?.probes.push(() => this.#readNewest())
  }

  repairWith(replacement: Repair<T>['replacement'], more: Omit<Repair<T>, 'replacement'> = {}): void {
    this.#repair = { replacement, ...more }
  }

  put(key: string, record: T): Write {
    this.#damage?.rewritten(this.#prefix + key)
    return { key: this.#prefix + key, value: encode(record) }
  }

  delete(key: string): Write {
    this.#damage?.rewritten(this.#prefix + key)
    return { key: this.#prefix + key, value: null }
  }

  async get(key: string): Promise<T | undefined> {
    return (await this.getMany([key]))[0]
  }

  async getMany(keys: string[]): Promise<(T | undefined)[]> {
    const values = await this.#disk.getMany(keys.map((key) => this.#prefix + key))
    const records: (T | undefined)[] = []
    for (const [at, value] of values.entries()) {
      try {
        records.push(value && this.#decode(value))
      } catch (error) {
        records.push(value && (await this.#setAside(keys[at] ?? '', value, error)))
      }
    }
    return records
  }

  /** As `get`, but undefined for a damaged record or if `check` throws. It sets nothing aside, so repairs use it. */
  async getIntact(key: string, check: (record: T) => unknown = asItIs): Promise<T | undefined> {
    const [value] = await this.#disk.getMany([this.#prefix + key])
    try {
      const record = value && this.#decode(value)
      if (record !== undefined) check(record)
      return record
    } catch {
      return undefined
    }
  }

  pages(range?: Range): AsyncIterable<[string, T][]> {
    return this.readPages(asItIs, range)
  }

  /** As `pages`, for records with encoded parts. A record also counts as damaged if `open` throws. */
  async *readPages<R>(
    open: (record: T) => R,
    { under = '', after, reverse }: Range = {},
  ): AsyncIterable<[string, R][]> {
    const range = { prefix: this.#prefix + under, after: after === undefined ? after : this.#prefix + after, reverse }
    for await (const page of this.#disk.scan(range)) {
      const records: [string, R][] = []
      for (const [whole, value] of page) {
        const key = whole.slice(this.#prefix.length)
        try {
          records.push([key, open(this.#decode(value))])
        } catch (error) {
          const replacement = await this.#setAside(key, value, error)
          if (replacement !== undefined) records.push([key, open(replacement)])
        }
      }
      if (records.length > 0) yield records
    }
  }

  /** As `getIntact`, for the nearest readable record before a key. */
  async intactBefore(key: string): Promise<T | undefined> {
    for await (const page of this.#disk.scan({ prefix: this.#prefix, after: this.#prefix + key, reverse: true })) {
      for (const [, value] of page) {
        try {
          return this.#decode(value)
        } catch {}
      }
    }
    return undefined
  }

  async *entries(range?: Range): AsyncIterable<[string, T]> {
    for await (const page of this.pages(range)) yield* page
  }

  async all(): Promise<Map<string, T>> {
    const records = new Map<string, T>()
    for await (const page of this.pages()) for (const [key, record] of page) records.set(key, record)
    return records
  }

  #decode(value: Uint8Array): T {
    return v.parse(this.#schema, decode(value))
  }

  async #setAside(key: string, bytes: Uint8Array, error: unknown): Promise<T | undefined> {
    const replacement = await this.#repair?.replacement(key)
    await this.#damage?.setAside({
      key: this.#prefix + key,
      bytes,
      // The schema's own message would quote the record, which may hold secrets.
      cause: v.isValiError(error) ? 'it is not of the shape that its table holds' : messageOf(error),
      replacement: replacement === undefined ? null : encode(replacement),
      isVital: replacement === undefined && this.#repair?.isVital?.(key, bytes) === true,
    })
    return replacement
  }

  async #readNewest(): Promise<void> {
    let [count, pages] = [0, 0]
    for await (const page of this.pages({ reverse: true })) {
      count += page.length
      // Pages are bounded too, since a page of large records holds only a few.
      if (count >= limits.probedRecordsMax || ++pages >= PROBED_PAGES_MAX) return
    }
  }
}
