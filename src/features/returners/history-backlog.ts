import { limits } from '../../base/limits.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { FeedEntry, Job, Row } from '../../protocol/history.ts'
import type { Key } from '../../protocol/names.ts'
import { feedKey, rowKey } from '../../store/tables.ts'
import type { Backlog, OnDropped } from './backlog.ts'
import { jobItem, resultItem } from './items.ts'
import type { Item } from './sink.ts'

type Services = Pick<MasterContext, 'bulk' | 'clock' | 'jobStore' | 'tables'>

/** A feed entry whose job or results have not been written yet. */
interface PendingEntry {
  origin: Key
  serial: number
  jid: string
  count: number
  atMs: number
  /** Set once one of its large returns could not be fetched. Both times are on the monotonic clock. */
  wait?: { untilMs: number; nextTryMs: number }
}

/**
 * The jobs and results that a returner has yet to write, from the feeds of all masters. Every master that holds a
 * result writes it, so none depends on another staying alive.
 */
export class HistoryBacklog implements Backlog {
  pending = 0
  readonly #master: Services
  readonly #wants: (job: Job) => boolean
  readonly #itemMaxBytes: number
  readonly #onDropped: OnDropped
  readonly #surveyed: Map<Key, number>
  /** In the order of each feed. */
  readonly #owed = new Set<PendingEntry>()
  readonly #byJob = new Map<string, Set<PendingEntry>>()
  /** Whether the last survey stopped short, at the limit. */
  #isFull = false
  /** Cached, since consecutive feed entries are often of one job. */
  #lastJob: Job | undefined

  constructor(
    master: Services,
    serials: [Key, number][],
    wants: (job: Job) => boolean,
    itemMaxBytes: number,
    onDropped: OnDropped,
  ) {
    this.#master = master
    this.#surveyed = new Map(serials)
    this.#wants = wants
    this.#itemMaxBytes = itemMaxBytes
    this.#onDropped = onDropped
  }

  get oldestMs(): number | undefined {
    const [first] = this.#owed
    return first?.atMs
  }

  /** By master: the serial up to which everything has been written. */
  get serials(): [Key, number][] {
    const firsts = new Map<Key, number>()
    for (const { origin, serial } of this.#owed) if (!firsts.has(origin)) firsts.set(origin, serial - 1)
    return [...new Map([...this.#surveyed, ...firsts])]
  }

  needs(job: Job): boolean {
    return this.#byJob.has(job.jid) || (this.#isFull && this.#wants(job))
  }

  /** Gives up the unwritten items of a job that is being deleted, and reports them as dropped. */
  forfeit(job: Job): void {
    if (!this.needs(job)) return
    const owed = [...(this.#byJob.get(job.jid) ?? [])]
    for (const each of owed) this.#settle(each)
    const count = owed.reduce((sum, each) => sum + each.count, 0)
    this.#onDropped(Math.max(1, count), { jid: job.jid, cause: 'the history reached keep_jobs_max_bytes first' })
  }

  async survey(): Promise<void> {
    const { jobStore, tables } = this.#master
    for (const [origin, last] of [...jobStore.serials]) {
      const from = this.#surveyed.get(origin) ?? 0
      if (from >= last) continue
      for await (const [key, entry] of tables.feed.entries({
        under: `${origin}/`,
        after: feedKey(origin, from),
      })) {
        const serial = Number(key.slice(origin.length + 1))
        if (serial > last) break
        this.#isFull = this.#owed.size >= limits.returnerBacklogMaxWrites
        if (this.#isFull) return
        await this.#note(origin, serial, entry)
        this.#surveyed.set(origin, serial)
      }
      this.#surveyed.set(origin, last)
    }
    this.#isFull = false
  }

  async *batches(): AsyncIterable<Item[]> {
    const { clock } = this.#master
    // Keyed by id, since a result that another master received is in two feeds.
    const batch = new Map<string, Item>()
    const read: PendingEntry[] = []
    let bytes = 0
    for (const owed of [...this.#owed].filter(({ wait }) => !wait || wait.nextTryMs <= clock.now())) {
      let isWhole = true
      for await (const item of this.#itemsOf(owed)) {
        if (item) batch.set(item.id, item)
        else isWhole = false
        bytes += item?.bytes ?? 0
        if (batch.size < limits.returnerBatchMaxItems && bytes < limits.returnerBatchMaxBytes) continue
        yield [...batch.values()]
        for (const each of read.splice(0)) this.#settle(each)
        batch.clear()
        bytes = 0
      }
      if (isWhole) read.push(owed)
      else this.#putOff(owed)
    }
    yield [...batch.values()]
    for (const each of read) this.#settle(each)
  }

  async #note(origin: Key, serial: number, entry: FeedEntry): Promise<void> {
    const { tables, clock } = this.#master
    const { jid } = entry
    const found = await this.#read(origin, entry)
    const count = found ? Number(found.isNew) + found.returned.length : 0
    if (count === 0) return
    const owed = { origin, serial, jid, count, atMs: (await tables.progress.get(jid))?.storedAtMs ?? clock.wall() }
    this.#owed.add(owed)
    this.#byJob.set(jid, (this.#byJob.get(jid) ?? new Set<PendingEntry>()).add(owed))
    this.pending += count
  }

  async #read(
    origin: Key,
    { jid, withJob, rows }: FeedEntry,
  ): Promise<{ job: Job; isNew: boolean; returned: Row[] } | undefined> {
    const { tables } = this.#master
    const job = this.#lastJob?.jid === jid ? this.#lastJob : await tables.jobs.get(jid)
    this.#lastJob = job
    if (!job || !this.#wants(job)) return undefined
    const stored = await tables.rows.getMany(rows.map(([id]) => rowKey(jid, id)))
    // A row that has changed since is in a later entry.
    const returned = stored.flatMap((row, at) =>
      row && row.revision === rows[at]?.[1] && (row.outcome === 'ok' || row.outcome === 'failed') ? [row] : [],
    )
    return { job, isNew: withJob && origin === job.issuer, returned }
  }

  /** A null stands for a large return that is not here yet. */
  async *#itemsOf({ origin, serial, atMs, wait }: PendingEntry): AsyncIterable<Item | null> {
    const { tables, clock } = this.#master
    const entry = await tables.feed.get(feedKey(origin, serial))
    const found = entry && (await this.#read(origin, entry))
    if (!found) return
    if (found.isNew) yield jobItem(found.job)
    const terms = { atMs, maxBytes: this.#itemMaxBytes, mayWait: !wait || clock.now() < wait.untilMs }
    for (const row of found.returned) yield await resultItem(this.#master, found.job, row, terms)
  }

  #putOff(owed: PendingEntry): void {
    const nowMs = this.#master.clock.now()
    const untilMs = owed.wait?.untilMs ?? nowMs + limits.returnerLargeWaitMs
    owed.wait = { untilMs, nextTryMs: nowMs + limits.returnerRetryMaxMs }
  }

  #settle(owed: PendingEntry): void {
    if (!this.#owed.delete(owed)) return
    this.pending -= owed.count
    const ofJob = this.#byJob.get(owed.jid)
    ofJob?.delete(owed)
    if (ofJob?.size === 0) this.#byJob.delete(owed.jid)
  }
}
