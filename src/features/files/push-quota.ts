// What `cp.push` may keep on a master: bytes and entries, for each minion and in all.

import { lstat, readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Settings } from '../../config/settings.ts'
import { walk } from '../../os/files/walk.ts'
import { filesOptions } from './options.ts'

/** Folders count as entries too, since a minion can push a path of any depth. */
interface Usage {
  bytes: number
  entries: number
}

const NOTHING: Usage = { bytes: 0, entries: 0 }
/** After counting every minion's files, wait this many times as long as that took before counting again. */
const RECOUNT_REST = 5

const plus = (a: Usage, b: Usage): Usage => ({ bytes: a.bytes + b.bytes, entries: a.entries + b.entries })

async function measure(dir: string): Promise<Usage> {
  let usage = NOTHING
  for await (const { path, entry } of walk(dir, { skipsUnreadable: true })) {
    const found = entry.isDirectory() ? null : await lstat(join(dir, path)).catch(() => null)
    usage = plus(usage, { bytes: found?.size ?? 0, entries: 1 })
  }
  return usage
}

/** The usage that a file of this size would add at this path. Bytes are negative if it replaces a larger file. */
async function growth(dir: string, parts: string[], size: number): Promise<Usage> {
  for (let depth = 1; depth <= parts.length; depth++) {
    const found = await lstat(join(dir, ...parts.slice(0, depth))).catch(() => null)
    if (!found) return { bytes: size, entries: parts.length - depth + 1 }
    if (depth === parts.length && found.isFile()) return { bytes: size - found.size, entries: 0 }
  }
  return { bytes: size, entries: 0 }
}

/** Operators delete pushed files by hand, so usage is measured again before a push is refused. */
export class PushQuota {
  readonly #settings: Settings
  readonly #used = new Map<string, Usage>()
  /** By minion id: the tail of its queue of pushes. They run one at a time, which keeps the usage exact. */
  readonly #lines = new Map<string, Promise<unknown>>()
  /** By minion id: the usage that its running push will add. */
  readonly #reserved = new Map<string, Usage>()
  #counting: Promise<void> | undefined
  #restsUntilMs = 0

  constructor(settings: Settings) {
    this.#settings = settings
  }

  /** Calls `land` with the file's path if the quota has room for it, and throws if not. */
  within(id: string, parts: string[], size: number, land: (path: string) => Promise<void>): Promise<void> {
    const push = (this.#lines.get(id) ?? Promise.resolve()).then(() => this.#push(id, parts, size, land))
    const line: Promise<unknown> = push
      .catch(() => {})
      .then(() => this.#lines.get(id) === line && this.#lines.delete(id))
    this.#lines.set(id, line)
    return push
  }

  async #push(id: string, parts: string[], size: number, land: (path: string) => Promise<void>): Promise<void> {
    const dir = this.#dirOf(id)
    await (this.#counting ?? this.#recount())
    const added = await growth(dir, parts, size)
    if (this.#excess(id, added)) this.#used.set(id, await measure(dir))
    if (this.#excess(id, added)?.ofAll) await this.#recount()
    const excess = this.#excess(id, added)
    if (excess) throw new MusterError('failed', excess.text)
    const before = this.#used.get(id) ?? NOTHING
    this.#reserved.set(id, { ...added, bytes: Math.max(0, added.bytes) })
    try {
      await land(join(dir, ...parts))
      this.#used.set(id, plus(before, added))
    } catch (error) {
      // A failed push may leave folders behind.
      this.#used.set(id, await measure(dir))
      throw error
    } finally {
      this.#reserved.delete(id)
    }
  }

  #excess(id: string, added: Usage): { ofAll: boolean; text: string } | undefined {
    const master = this.#settings.id
    const { fileRecvMinionQuotaBytes, fileRecvQuotaBytes } = filesOptions.of(this.#settings)
    const own = plus(this.#used.get(id) ?? NOTHING, added)
    const all = [...this.#used.values(), ...this.#reserved.values()].reduce(plus, added)
    const past = (ofAll: boolean, bound: string) => ({
      ofAll,
      text: `The files that ${ofAll ? 'minions have' : `${id} has`} pushed to master ${master} would be past ${bound}. Delete some under minions/${ofAll ? '' : `${id}/`} in its data directory.`,
    })
    if (added.bytes > 0 && own.bytes > fileRecvMinionQuotaBytes)
      return past(false, `its file_recv_minion_quota (${fileRecvMinionQuotaBytes / 2 ** 20} MiB)`)
    if (added.entries > 0 && own.entries > limits.pushedFilesPerMinion)
      return past(false, `${limits.pushedFilesPerMinion} files and folders`)
    if (added.bytes > 0 && all.bytes > fileRecvQuotaBytes)
      return past(true, `its file_recv_quota (${fileRecvQuotaBytes / 2 ** 20} MiB)`)
    if (added.entries > 0 && all.entries > limits.pushedFilesMax)
      return past(true, `${limits.pushedFilesMax} files and folders`)
    return undefined
  }

  #recount(): Promise<void> {
    if (this.#counting && performance.now() < this.#restsUntilMs) return this.#counting
    this.#restsUntilMs = Number.POSITIVE_INFINITY
    this.#counting = this.#countAll()
    return this.#counting
  }

  async #countAll(): Promise<void> {
    const startMs = performance.now()
    const ids = await readdir(join(this.#settings.dataDir, 'minions')).catch(() => [])
    for (const id of new Set([...this.#used.keys(), ...ids])) {
      const before = this.#used.get(id)
      const usage = await measure(this.#dirOf(id))
      // A push that ran during the count has updated this minion's usage itself.
      if (!this.#reserved.has(id) && this.#used.get(id) === before) this.#used.set(id, usage)
    }
    this.#restsUntilMs = performance.now() + RECOUNT_REST * (performance.now() - startMs)
  }

  #dirOf(id: string): string {
    return join(this.#settings.dataDir, 'minions', id, 'files')
  }
}
