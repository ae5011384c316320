import { rm, writeFile } from 'node:fs/promises'
import path from 'node:path'
import { Level } from 'level'
import { codeOf, MusterError, messageOf } from '../base/errors.ts'
import type { Disk, Scan, Write } from './disk.ts'
import { checkFormatFile, checkFormatKey, writeFormatFile } from './format.ts'

const PAGE_ENTRIES = 512
const PAGE_BYTES = 1024 * 1024

export class StoreLockedError extends Error {
  override readonly name = 'StoreLockedError'
}

export class LevelDisk implements Disk {
  readonly #db: Level<string, Uint8Array>
  readonly #bufferBytes: number
  #broken = false

  private constructor(directory: string, bufferBytes: number) {
    this.#bufferBytes = bufferBytes
    this.#db = new Level(directory, { valueEncoding: 'view', writeBufferSize: bufferBytes, cacheSize: 2 * bufferBytes })
  }

  /** `bufferBytes` trades memory for fewer compactions. Throws `StoreLockedError` if another agent has the store. */
  static async open(directory: string, bufferBytes: number): Promise<LevelDisk> {
    const isLabelled = await checkFormatFile(directory)
    const disk = new LevelDisk(directory, bufferBytes)
    try {
      await disk.#db.open()
      await checkFormatKey(disk, directory)
      if (!isLabelled) await writeFormatFile(directory)
      return disk
    } catch (error) {
      await disk.close()
      if (error instanceof MusterError) throw error
      const cause = causeOf(error)
      if (codeOf(cause) === 'LEVEL_LOCKED') throw new StoreLockedError(messageOf(cause))
      const kind = codeOf(cause) === 'LEVEL_CORRUPTION' ? 'usage' : 'unavailable'
      throw new MusterError(kind, `cannot open the store in ${directory}: ${messageOf(cause)}`)
    }
  }

  getMany(keys: string[]): Promise<(Uint8Array | undefined)[]> {
    return this.#db.getMany(keys)
  }

  async *scan({ prefix, after, reverse = false }: Scan): AsyncIterable<[string, Uint8Array][]> {
    const low = after !== undefined && !reverse ? { gt: after } : { gte: prefix }
    const high = { lt: after !== undefined && reverse ? after : `${prefix}\u{10ffff}` }
    const iterator = this.#db.iterator({ ...low, ...high, reverse, highWaterMarkBytes: PAGE_BYTES })
    try {
      // Many scans want only their first few entries, so pages start small.
      for (let size = 32; ; size = Math.min(PAGE_ENTRIES, size * 4)) {
        const page = await iterator.nextv(size)
        if (page.length === 0) return
        yield page
      }
    } finally {
      await iterator.close()
    }
  }

  async write(writes: Write[], sync: boolean): Promise<void> {
    try {
      if (this.#broken) await this.#reopen()
      const batch = this.#db.batch()
      for (const { key, value } of writes) {
        if (value) batch.put(key, value)
        else batch.del(key)
      }
      await batch.write({ sync })
    } catch (error) {
      this.#broken = true
      throw new Error(messageOf(causeOf(error)).replace(/^IO error: .*: /, ''), { cause: error })
    }
  }

  /**
   * After a failed write LevelDB's log may end in half a record, and would lose whatever followed it, so only a
   * reopened store is written to again. Reopening needs room itself, and ends reading if it fails: hence the probe.
   */
  async #reopen(): Promise<void> {
    const probe = path.join(this.#db.location, 'room-probe')
    try {
      await writeFile(probe, Buffer.alloc(this.#bufferBytes))
    } finally {
      await rm(probe, { force: true })
    }
    await this.#db.close()
    await this.#db.open()
    this.#broken = false
  }

  async compact(prefix: string): Promise<void> {
    // `Level`'s type also covers browsers, which lack `compactRange`.
    if ('compactRange' in this.#db && typeof this.#db.compactRange === 'function')
      await this.#db.compactRange(prefix, `${prefix}\u{10ffff}`)
  }

  close(): Promise<void> {
    return this.#db.close()
  }
}

function causeOf(error: unknown): unknown {
  return error instanceof Error && error.cause ? error.cause : error
}
