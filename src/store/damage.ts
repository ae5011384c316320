// Handles unreadable records: each is moved out of the store, and warned of until an operator removes its file.
import { createHash } from 'node:crypto'
import { messageOf } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import type { Log } from '../base/log.ts'
import type { Disk, Scan, Write } from './disk.ts'
import type { Journal } from './journal.ts'

/** Where the bytes of damaged records are kept, each under a name. */
export interface Quarantine {
  pathOf(name: string): string
  names(): Promise<string[]>
  has(name: string): boolean
  /** Resolves once the bytes would outlast a power cut. */
  keep(name: string, bytes: Uint8Array): Promise<void>
}

export interface Finding {
  key: string
  bytes: Uint8Array
  cause: string
  /** What is stored in the damaged record's place, if anything. */
  replacement: Uint8Array | null
  /** The agent cannot keep its promises without this record. */
  isVital: boolean
}

const VITAL = 'vital'
const NAME_MAX_CHARS = 200

/** Wraps a disk, and takes the records that its tables cannot read. */
export class Damage implements Disk {
  /** One for each table: reads its newest records, to find damage early. */
  readonly probes: (() => Promise<unknown>)[] = []
  readonly #disk: Disk
  readonly #journal: Journal
  readonly #log: Log
  readonly #quarantine: Quarantine | undefined
  /** Damaged records, by their names in the quarantine. One that is not `isKept` is still in the store. */
  readonly #found = new Map<string, { key: string; isKept: boolean }>()
  /** The keys that are being set aside. A new write to one takes it out, so that the new value is not replaced. */
  readonly #leaving = new Set<string>()

  constructor(disk: Disk, journal: Journal, log: Log, quarantine: Quarantine | undefined) {
    this.#disk = disk
    this.#journal = journal
    this.#log = log
    this.#quarantine = quarantine
  }

  getMany(keys: string[]) {
    return this.#disk.getMany(keys)
  }

  scan(range: Scan) {
    return this.#disk.scan(range)
  }

  write(writes: Write[], sync: boolean) {
    return this.#disk.write(writes, sync)
  }

  async load(): Promise<void> {
    for (const name of (await this.#quarantine?.names()) ?? []) {
      const [, key] = /^(.*)\.[0-9a-f]{8}(\.vital)?$/.exec(name) ?? []
      if (key) this.#found.set(name, { key: key.replace(/%([0-9A-F]{2})/g, unescaped), isKept: true })
    }
  }

  /** Never rejects. If the disk takes no write, the record stays, and is set aside when it is next read. */
  async setAside({ key, bytes, cause, replacement, isVital }: Finding): Promise<void> {
    const name = nameOf(key, bytes, isVital)
    if (!this.#found.has(name)) {
      this.#found.set(name, { key, isKept: false })
      this.#log.error({ key, cause, file: this.#quarantine?.pathOf(name) }, 'a stored record is damaged')
    }
    if (!this.#quarantine || this.#leaving.has(key)) return
    this.#leaving.add(key)
    try {
      await this.#quarantine.keep(name, bytes)
      this.#found.set(name, { key, isKept: true })
      // The record may have been rewritten since it was read.
      await this.#journal.commit([], false)
      const [now] = await this.#disk.getMany([key])
      if (now && Buffer.compare(now, bytes) === 0 && this.#leaving.has(key))
        await this.#journal.commit([{ key, value: replacement }], false)
    } catch (error) {
      this.#log.debug({ key, cause: messageOf(error) }, 'cannot set a damaged record aside now')
    } finally {
      this.#leaving.delete(key)
    }
  }

  rewritten(key: string): void {
    if (this.#leaving.size > 0) this.#leaving.delete(key)
  }

  /** Whether a record whose key has this prefix was found damaged. */
  has(prefix: string): boolean {
    return this.#found.size > 0 && [...this.#found.values()].some(({ key }) => key.startsWith(prefix))
  }

  /** The vital records whose loss no operator has accepted. */
  vital(): { key: string; file: string | undefined }[] {
    return this.#current()
      .filter(([name]) => name.endsWith(VITAL))
      .map(([name, { key }]) => ({ key, file: this.#quarantine?.pathOf(name) }))
  }

  warnings(): string[] {
    const found = this.#current()
    const named = found.slice(0, limits.damageNamedMax).map(([name, { key, isKept }]) => {
      const fate = isKept
        ? `was set aside in ${this.#quarantine?.pathOf(name)}. Remove that file to end this warning`
        : 'is passed over'
      return `the stored record ${key.replace(/\p{C}/gu, '?')} is damaged, and ${fate}`
    })
    const more = found.length - named.length
    return more > 0 ? [...named, `${more} more stored records are damaged. The log names each`] : named
  }

  #current() {
    for (const [name, { isKept }] of this.#found) if (isKept && !this.#quarantine?.has(name)) this.#found.delete(name)
    return [...this.#found]
  }
}

/** A file name that is valid on any system. The digest tells two damaged values of one key apart. */
function nameOf(key: string, bytes: Uint8Array, isVital: boolean): string {
  const escaped = key.replace(
    /[^\w.-]/g,
    (char) => `%${(char.charCodeAt(0) & 0xff).toString(16).toUpperCase().padStart(2, '0')}`,
  )
  const digest = createHash('sha256').update(key).update(bytes).digest('hex').slice(0, 8)
  return [escaped.slice(0, NAME_MAX_CHARS), digest, ...(isVital ? [VITAL] : [])].join('.')
}

function unescaped(_: string, code: string): string {
  return String.fromCharCode(Number.parseInt(code, 16))
}
