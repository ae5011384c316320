// Files by their hash, within a bound.
import { join } from 'node:path'
import { limits } from '../../base/limits.ts'
import { type Chunks, contentOf, DRAFT_PREFIX, verified } from '../../os/files/content.ts'
import type { Content } from '../../protocol/names.ts'
import { type CacheFiles, realFiles } from './cache-files.ts'

interface Entry {
  size: number
  usedAtMs: number
  /** The file's inode, size and ctime when its hash was last checked. */
  stamp: string | null
}

interface Flight {
  done: Promise<void>
  controller: AbortController
  waiters: number
}

export class Cache {
  readonly files: CacheFiles
  readonly #dir: string
  readonly #maxBytes: number
  readonly #maxAgeMs: number
  /** The least recently used first. */
  readonly #entries = new Map<string, Entry>()
  readonly #flights = new Map<string, Flight>()
  readonly #loaded: Promise<void>
  /** The size of the entries, and of the downloads that are under way. */
  #bytes = 0

  constructor(
    dir: string,
    maxBytes: number = limits.fileCacheMaxBytes,
    maxAgeMs: number = limits.fileCacheMaxAgeMs,
    files = realFiles,
  ) {
    this.files = files
    this.#dir = dir
    this.#maxBytes = maxBytes
    this.#maxAgeMs = maxAgeMs
    this.#loaded = this.#load()
  }

  /**
   * The path of the content, which comes from `source` unless it is here. Those who want it from one `origin` at the
   * same time share one transfer, which stops when all of them have given up.
   */
  async ensure(
    content: Content,
    origin: string,
    source: (signal: AbortSignal) => Chunks,
    signal: AbortSignal,
  ): Promise<string> {
    await this.#loaded
    signal.throwIfAborted()
    const name = `${content.hash} ${origin}`
    const flight = this.#flights.get(name) ?? this.#takeOff(content, source)
    this.#flights.set(name, flight)
    flight.waiters++
    let giveUp = (): void => {}
    try {
      await new Promise((resolve, reject) => {
        giveUp = () => reject(signal.reason)
        signal.addEventListener('abort', giveUp)
        flight.done.then(resolve, reject)
      })
      return join(this.#dir, content.hash)
    } finally {
      signal.removeEventListener('abort', giveUp)
      if (--flight.waiters === 0) {
        this.#flights.delete(name)
        flight.controller.abort()
      }
    }
  }

  /** The path of the content, if it is here and whole. */
  async find({ hash, size }: Content): Promise<string | null> {
    await this.#loaded
    const path = join(this.#dir, hash)
    const entry = this.#entries.get(hash)
    if (entry?.size !== size) return null
    const stamp = this.files.stampOf(path)
    if (stamp === null || (stamp !== entry.stamp && (await contentOf(this.files.read(path))).hash !== hash)) {
      await this.#remove(hash)
      return null
    }
    if (this.#entries.delete(hash)) this.#entries.set(hash, { size, stamp, usedAtMs: Date.now() })
    return path
  }

  /** Deletes what is past its age, and the least recently used while the rest is past the bound. */
  async trim(): Promise<void> {
    await this.#loaded
    for (const [hash, { usedAtMs }] of this.#entries) {
      if (this.#bytes <= this.#maxBytes && Date.now() - usedAtMs < this.#maxAgeMs) break
      await this.#remove(hash)
    }
  }

  #takeOff(content: Content, source: (signal: AbortSignal) => Chunks): Flight {
    const controller = new AbortController()
    return { controller, waiters: 0, done: this.#fill(content, () => source(controller.signal)) }
  }

  async #fill(content: Content, source: () => Chunks): Promise<void> {
    if (await this.find(content)) return
    const { hash, size } = content
    const path = join(this.#dir, hash)
    this.#bytes += size
    try {
      await this.trim()
      await this.files.write(path, verified(source(), content))
      const stamp = this.files.stampOf(path)
      this.#bytes += size - (this.#entries.get(hash)?.size ?? 0)
      this.#entries.set(hash, { size, stamp, usedAtMs: Date.now() })
    } finally {
      this.#bytes -= size
    }
  }

  async #remove(hash: string): Promise<void> {
    this.#bytes -= this.#entries.get(hash)?.size ?? 0
    this.#entries.delete(hash)
    await this.files.remove(join(this.#dir, hash))
  }

  async #load(): Promise<void> {
    const found: [string, Entry][] = []
    for (const name of await this.files.names(this.#dir)) {
      if (name.startsWith(DRAFT_PREFIX)) await this.#remove(name)
      const file = await this.files.stat(join(this.#dir, name))
      if (file) found.push([name, { size: file.size, usedAtMs: file.mtimeMs, stamp: null }])
    }
    for (const [hash, entry] of found.sort(([, a], [, b]) => a.usedAtMs - b.usedAtMs)) {
      this.#entries.set(hash, entry)
      this.#bytes += entry.size
    }
  }
}
