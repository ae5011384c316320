import * as v from 'valibot'
import { decode, encode } from '../core/codec.ts'
import type { Disk, Write } from './disk.ts'

interface Range {
  /** Only the keys that start with this. */
  under?: string
  after?: string
  reverse?: boolean
}

/** The records of one kind, under one prefix. Writes are returned, so that a caller can commit several as one. */
export class Table<T> {
  readonly #disk: Disk
  readonly #prefix: string
  readonly #schema: v.GenericSchema<unknown, T>

  constructor(disk: Disk, name: string, schema: v.GenericSchema<unknown, T>) {
    this.#disk = disk
    this.#prefix = `${name}/`
    this.#schema = schema
  }

  put(key: string, record: T): Write {
    return { key: this.#prefix + key, value: encode(record) }
  }

  delete(key: string): Write {
    return { key: this.#prefix + key, value: null }
  }

  async get(key: string): Promise<T | undefined> {
    return (await this.getMany([key]))[0]
  }

  async getMany(keys: string[]): Promise<(T | undefined)[]> {
    const values = await this.#disk.getMany(keys.map((key) => this.#prefix + key))
    return values.map((value) => value && this.#read(value))
  }

  async *pages({ under = '', after, reverse }: Range = {}): AsyncIterable<[string, T][]> {
    const range = { prefix: this.#prefix + under, after: after === undefined ? after : this.#prefix + after, reverse }
    for await (const page of this.#disk.scan(range)) {
      yield page.map(([key, value]) => [key.slice(this.#prefix.length), this.#read(value)])
    }
  }

  async *entries(range?: Range): AsyncIterable<[string, T]> {
    for await (const page of this.pages(range)) yield* page
  }

  async all(): Promise<Map<string, T>> {
    const records = new Map<string, T>()
    for await (const page of this.pages()) for (const [key, record] of page) records.set(key, record)
    return records
  }

  #read(value: Uint8Array): T {
    return v.parse(this.#schema, decode(value))
  }
}
