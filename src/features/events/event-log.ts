import { Alarm, every } from '../../base/clock.ts'
import { Condition } from '../../base/condition.ts'
import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { LogEntry, SharedEvent } from '../../protocol/events.ts'
import type { Update } from '../../protocol/history.ts'
import type { Write } from '../../store/disk.ts'
import { sortable } from '../../store/tables.ts'
import { pointerTo } from './job-events.ts'

type Services = Pick<AgentContext, 'clock' | 'journal' | 'log' | 'settings' | 'tables'>

/** Entries with their serials. The writes must go to the journal at once, so that serials reach the disk in order. */
interface Pending {
  writes: Write[]
  /** Makes the entries visible to readers. Call it once they are synced. */
  stored(): void
}

const TRIM_EVERY_MS = 60_000
/** A full log is trimmed to this fraction of its size limit, so that not every write has to trim. */
const TRIM_TO = 0.9

/** One master's events on its disk, in the order that it learnt of them. A failed write leaves a gap in the serials. */
export class EventLog {
  /** The serial of the last entry that is on the disk. */
  head = 0
  /** No entry past this serial is a shared event. */
  lastShared = 0
  /** The newest entry that has been deleted. */
  readonly trimmed = { serial: 0, atMs: 0 }
  /** Notified when `head` has grown. */
  readonly grown: Condition
  readonly #host: Services
  readonly #trimSoon: Alarm
  /** By id: the events that are being looked up or written. */
  readonly #arriving = new Map<string, Promise<void>>()
  #last = { serial: 0, loggedAtMs: 0, endBytes: 0 }
  #startBytes = 0
  #trimming = false

  constructor(host: Services) {
    this.#host = host
    this.grown = new Condition(host.clock)
    this.#trimSoon = new Alarm(host.clock, () => void this.trim())
  }

  /** When the last entry was logged. */
  get lastAtMs(): number {
    return this.#last.loggedAtMs
  }

  /** New serials come after `floor`. */
  async load(floor: number): Promise<void> {
    const { tables, clock, settings } = this.#host
    const [serial = 0, atMs = 0] = await tables.events.trimmed.getMany(['serial', 'time'])
    Object.assign(this.trimmed, { serial, atMs })
    this.#last = { serial, loggedAtMs: atMs, endBytes: 0 }
    for await (const [key, { loggedAtMs, offsetBytes, item }] of tables.events.log.entries({ reverse: true })) {
      this.#last = { serial: Number(key), loggedAtMs, endBytes: offsetBytes + itemBytes(item) }
      break
    }
    this.head = this.#last.serial
    this.lastShared = this.head
    this.#last.serial = Math.max(this.head, floor)
    this.#startBytes = (await this.#firstFrom(0))?.[1].offsetBytes ?? 0
    every(clock, Math.min(TRIM_EVERY_MS, Math.max(1000, settings.retentionMs)), () => void this.trim())
  }

  skipTo(serial: number): void {
    this.#last.serial = Math.max(this.#last.serial, serial)
  }

  /** Log entries that point to these job updates. Their writes go in the same batch as the updates. */
  pointTo(updates: Update[]): Pending {
    return this.#number(updates.flatMap(({ job, isNew, rows }) => pointerTo(job, isNew, rows) ?? []))
  }

  /** Syncs events that are sure to be new, together with `also`. */
  async append(events: SharedEvent[], also: Write[] = []): Promise<void> {
    const { writes, stored } = this.#number(events)
    await this.#host.journal.commit([...writes, ...also], true)
    stored()
  }

  /** As `append`, but drops duplicates: events that are stored already, or are arriving by another route right now. */
  async merge(events: SharedEvent[], also: Write[] = []): Promise<void> {
    const byId = new Map(events.map((event) => [event.id, event]))
    const rivals = () => [...byId.keys()].flatMap((id) => this.#arriving.get(id) ?? [])
    while (rivals().length > 0) await Promise.allSettled(rivals())
    const work = this.#host.tables.events.held
      .getMany([...byId.keys()])
      .then((held) =>
        this.append(
          [...byId.values()].filter((_, at) => !held[at]),
          also,
        ),
      )
      .finally(() => {
        for (const id of byId.keys()) this.#arriving.delete(id)
      })
    for (const id of byId.keys()) this.#arriving.set(id, work)
    await work
  }

  /** One page of entries from this serial on. No iterator stays open, so a slow reader pins no snapshot. */
  async page(serial: number): Promise<[number, LogEntry][]> {
    const { head } = this
    for await (const page of this.#host.tables.events.log.pages({ after: sortable(Math.max(0, serial - 1)) }))
      return page.flatMap(([key, entry]): [number, LogEntry][] => (Number(key) <= head ? [[Number(key), entry]] : []))
    return []
  }

  /** The serial of the first entry that was logged at or after this time. */
  async seek(atMs: number): Promise<number> {
    let [low, high] = [this.trimmed.serial + 1, this.head + 1]
    while (low < high) {
      const middle = Math.floor((low + high) / 2)
      const found = await this.#firstFrom(middle)
      if (found && found[1].loggedAtMs < atMs) low = middle + 1
      else high = middle
    }
    return low
  }

  /** Deletes the oldest entries, once they exceed the jobs' retention time or the log exceeds its size limit. */
  async trim(): Promise<void> {
    if (this.#trimming) return
    this.#trimming = true
    try {
      const { settings, clock } = this.#host
      const isFull = this.#last.endBytes - this.#startBytes > limits.eventLogMaxBytes
      const fromBytes = isFull ? this.#last.endBytes - TRIM_TO * limits.eventLogMaxBytes : 0
      const fromMs = clock.wall() - settings.retentionMs
      for (;;) {
        const page = await this.page(this.trimmed.serial + 1)
        const old = page.filter(([, entry]) => entry.offsetBytes < fromBytes || entry.loggedAtMs < fromMs)
        if (old.length === 0) break
        await this.#delete(old)
      }
    } catch (error) {
      this.#host.log.debug({ cause: messageOf(error) }, 'cannot prune the event log now')
    } finally {
      this.#trimming = false
    }
  }

  async #delete(entries: [number, LogEntry][]): Promise<void> {
    const { log, held, trimmed } = this.#host.tables.events
    const writes: Write[] = []
    // `trimmed` moves before the write, so that a reader who finds entries gone always sees a gap.
    const before = { ...this.trimmed }
    for (const [serial, { item, loggedAtMs, offsetBytes }] of entries) {
      writes.push(log.delete(sortable(serial)), ...(item.type === 'event' ? [held.delete(item.id)] : []))
      Object.assign(this.trimmed, { serial, atMs: loggedAtMs })
      this.#startBytes = offsetBytes + itemBytes(item)
    }
    writes.push(trimmed.put('serial', this.trimmed.serial), trimmed.put('time', this.trimmed.atMs))
    await this.#host.journal.commit(writes, false).catch((error) => {
      Object.assign(this.trimmed, before)
      throw error
    })
  }

  async #firstFrom(serial: number): Promise<[number, LogEntry] | undefined> {
    return (await this.page(serial))[0]
  }

  #number(items: LogEntry['item'][]): Pending {
    const { tables, clock } = this.#host
    const last = this.#last
    const writes: Write[] = []
    let lastShared = 0
    for (const item of items) {
      last.loggedAtMs = Math.max(last.loggedAtMs, Math.floor(clock.wall()))
      const entry = { loggedAtMs: last.loggedAtMs, offsetBytes: last.endBytes, item }
      writes.push(tables.events.log.put(sortable(++last.serial), entry))
      last.endBytes += itemBytes(item)
      if (item.type !== 'event') continue
      writes.push(tables.events.held.put(item.id, true))
      lastShared = last.serial
    }
    const { serial } = last
    const stored = (): void => {
      if (items.length === 0) return
      this.head = Math.max(this.head, serial)
      this.lastShared = Math.max(this.lastShared, lastShared)
      if (last.endBytes - this.#startBytes > limits.eventLogMaxBytes) this.#trimSoon.after(0)
      this.grown.notify()
    }
    return { writes, stored }
  }
}

/** Roughly the size of an item on the disk or in a frame. */
export function itemBytes(item: LogEntry['item']): number {
  if (item.type === 'event') return 400 + item.tag.length + item.data.length
  return 200 + 24 * (item.returned.length + item.silent.length)
}
