import { Mutex } from 'async-mutex'
import { assert } from '../../base/assert.ts'
import { batches } from '../../base/batches.ts'
import { Condition } from '../../base/condition.ts'
import { limits } from '../../base/limits.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Update } from '../../protocol/history.ts'
import { type FeedEntry, type Job, type Row, rowBytes } from '../../protocol/history.ts'
import type { Key } from '../../protocol/names.ts'
import type { Write } from '../../store/disk.ts'
import { feedKey, retryKey, rowKey } from '../../store/tables.ts'
import type { MasterHooks } from './hooks.ts'

type Services = Pick<AgentContext, 'clock' | 'journal' | 'membership' | 'tables'>

export type Watcher = (update: Update) => void

/** So that any one entry, with its rows, fits a frame. */
export const ENTRY_MAX_BYTES = limits.frameMaxBytes / 16

/** The job history on a master's disk: its own jobs, and those it has from other masters. */
export class JobStore {
  /** By master: how much of its feed is on the disk. */
  serials = new Map<Key, number>()
  /** By other master that was restored or rolled back: the time before which its jobs are void. */
  readonly voids = new Map<Key, number>()
  /** Notified when `serials` has grown. */
  readonly grown: Condition
  /** Roughly what the history takes on the disk. */
  bytes = 0
  /** Hears each update of every job once it is on the disk. */
  onStored: Watcher | undefined
  readonly #host: Services
  readonly #hooks: MasterHooks
  readonly #watchers = new Map<string, Set<Watcher>>()
  #lastSerial = 0
  readonly #mutex = new Mutex()

  constructor(host: Services, hooks: MasterHooks) {
    this.#host = host
    this.#hooks = hooks
    this.grown = new Condition(host.clock)
  }

  /** New serials will be above `floor`. */
  async load(floor: number): Promise<void> {
    this.serials = await this.#host.tables.serials.all()
    this.#lastSerial = Math.max(floor, this.serials.get(this.#host.membership.key) ?? 0)
  }

  skipTo(serial: number): void {
    this.#lastSerial = Math.max(this.#lastSerial, serial)
    this.#hooks.skipTo(serial)
  }

  /** Calls `watcher` with each update of a job once it is on the disk. Returns a function that ends the watch. */
  watch(jid: string, watcher: Watcher): () => void {
    const watchers = this.#watchers.get(jid) ?? new Set()
    this.#watchers.set(jid, watchers.add(watcher))
    return () => {
      watchers.delete(watcher)
      if (watchers.size === 0) this.#watchers.delete(jid)
    }
  }

  /** Rows of other masters' jobs are read, merged and written, and such work must not interleave. */
  exclusively<T>(work: () => Promise<T>): Promise<T> {
    return this.#mutex.runExclusive(work)
  }

  /** Stores what this master decided or heard at first hand, and puts it in its feed. */
  async record(updates: Update[], mode: 'commit' | 'retry', also: Write[] = []): Promise<void> {
    const withNew = updates.filter(({ isNew }) => isNew).flatMap(this.#hooks.withNewJob)
    const { entries, serials } = this.#append(updates)
    await this.store(updates, serials, mode, [...entries, ...also, ...withNew])
  }

  /** Puts rows that are stored already into this master's feed. */
  async repeat(updates: Update[]): Promise<void> {
    const { entries, serials } = this.#append(updates)
    await this.store([], serials, 'commit', entries)
  }

  #append(updates: Update[]): { entries: Write[]; serials: Map<Key, number> } {
    const { tables, membership } = this.#host
    assert(this.#lastSerial >= (this.serials.get(membership.key) ?? 0), 'a master gives no serial twice')
    const feed = updates.flatMap((update) => this.#entriesOf(update))
    const entries = feed.map((entry) => tables.feed.put(feedKey(membership.key, ++this.#lastSerial), entry))
    return { entries, serials: new Map([[membership.key, this.#lastSerial]]) }
  }

  /** Syncs updates, together with how far they bring each feed. */
  async store(updates: Update[], serials: Map<Key, number>, mode: 'commit' | 'retry', also: Write[]): Promise<void> {
    const { tables, journal, clock } = this.#host
    const writes = [...also, ...[...serials].map(([origin, serial]) => tables.serials.put(origin, serial))]
    for (const { job, isNew, progress, rows } of updates) {
      if (isNew) writes.push(tables.jobs.put(job.jid, job))
      if (isNew && job.retry) writes.push(tables.retries.put(retryKey(job.retry.first, job.jid), job.retry.of))
      if (progress) writes.push(tables.progress.put(job.jid, { ...progress, storedAtMs: clock.wall() }))
      if (progress) writes.push(progress.open ? tables.open.put(job.jid, true) : tables.open.delete(job.jid))
      for (const row of rows) writes.push(tables.rows.put(rowKey(job.jid, row.id), row))
    }
    const beside = this.#hooks.withUpdates(updates)
    writes.push(...beside.writes)
    await (mode === 'retry' ? journal.syncEventually(writes) : journal.commit(writes, true))
    beside.stored()

    for (const [origin, serial] of serials) this.serials.set(origin, Math.max(serial, this.serials.get(origin) ?? 0))
    for (const update of updates) {
      this.bytes += update.isNew ? jobBytes(update.job) : 0
      for (const row of update.rows) if (!row.open) this.bytes += rowBytes(row)
      for (const watcher of this.#watchers.get(update.job.jid) ?? []) watcher(update)
      this.onStored?.(update)
    }
    this.grown.notify()
  }

  /** A job's rows, in pages, in the order of their ids. */
  async *rows(jid: string): AsyncIterable<Row[]> {
    for await (const page of this.#host.tables.rows.pages({ under: `${jid}/` })) yield page.map(([, row]) => row)
  }

  #entriesOf({ job, isNew, rows }: Update): FeedEntry[] {
    // An entry for another's job includes the job, since a third master may read it before the issuer's feed.
    const foreign = job.issuer !== this.#host.membership.key
    const parts = rows.length === 0 ? [[]] : [...batches(rows, ENTRY_MAX_BYTES, rowBytes)]
    return parts.map((part, index) => ({
      jid: job.jid,
      withJob: foreign || (isNew && index === 0),
      rows: part.map(({ id, revision }) => [id, revision]),
    }))
  }
}

export function jobBytes({ calls, target, git }: Job): number {
  const words = calls.flatMap((call) => [...call.words, call.typed ?? ''])
  return words.reduce(
    (sum, word) => sum + word.length,
    500 + target.expression.length + (git ? JSON.stringify(git).length : 0),
  )
}
