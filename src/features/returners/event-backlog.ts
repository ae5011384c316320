import { globToRegExp } from '../../base/glob.ts'
import { limits } from '../../base/limits.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { LogEntry } from '../../protocol/events.ts'
import { encodeValue } from '../../value/codec.ts'
import { Events, eventsOf, type FleetEvent, parseCursor } from '../events/index.ts'
import type { Backlog, OnDropped } from './backlog.ts'
import type { ReturnerSettings } from './options.ts'
import type { Item } from './sink.ts'

type Services = Pick<MasterContext, 'membership' | 'parts' | 'settings'>

/** The events that a returner has yet to write. Only this master's own count, so that each is written once. */
export class EventBacklog implements Backlog {
  /** Every event before this cursor has been written. */
  cursor: string
  readonly #master: Services
  readonly #events: Events
  readonly #matches: (tag: string) => boolean
  readonly #onDropped: OnDropped
  /** The log entries that hold unwritten events. They are used only for counting. */
  readonly #owed: { serial: number; count: number; atMs: number }[] = []
  #nextSerial: number
  /** How many events of the first owed entry are written. */
  #written = 0

  constructor(master: Services, cursor: string, filter: NonNullable<ReturnerSettings['events']>, onDropped: OnDropped) {
    const [wanted, unwanted] = [filter.whitelist.map(globToRegExp), filter.blacklist.map(globToRegExp)]
    this.#matches = (tag) =>
      (wanted.length === 0 || wanted.some((glob) => glob.test(tag))) && !unwanted.some((glob) => glob.test(tag))
    this.#master = master
    this.#events = master.parts.get(Events)
    this.cursor = cursor
    this.#nextSerial = parseCursor(cursor)?.serial ?? 0
    this.#onDropped = onDropped
  }

  get pending(): number {
    return Math.max(
      0,
      this.#owed.reduce((sum, { count }) => sum + count, -this.#written),
    )
  }

  get oldestMs(): number | undefined {
    return this.#owed[0]?.atMs
  }

  async survey(): Promise<void> {
    const { log } = this.#events
    while (this.#nextSerial <= log.head && this.#owed.length < limits.returnerBacklogMaxWrites) {
      const { head } = log
      const page = await log.page(this.#nextSerial)
      for (const [serial, entry] of page) {
        const count = this.#countIn(serial, entry)
        if (count > 0) this.#owed.push({ serial, count, atMs: entry.loggedAtMs })
      }
      this.#nextSerial = (page.at(-1)?.[0] ?? head) + 1
    }
  }

  async *batches(): AsyncIterable<Item[]> {
    const query = { since: this.cursor, follow: false, own: true, matches: this.#matches }
    let batch: Item[] = []
    let bytes = 0
    let reached: { cursor: string; gap: string | null } = { cursor: this.cursor, gap: null }
    for await (const { events, cursor, gap } of this.#events.read(query, new AbortController().signal)) {
      const items = events.map((event) => this.#itemOf(event))
      batch.push(...items)
      bytes = items.reduce((sum, item) => sum + item.bytes, bytes)
      reached = { cursor, gap: gap ?? reached.gap }
      if (batch.length < limits.returnerBatchMaxItems && bytes < limits.returnerBatchMaxBytes) continue
      yield batch
      this.#pass(reached, batch.length)
      batch = []
      bytes = 0
      reached.gap = null
    }
    yield batch
    this.#pass(reached, batch.length)
  }

  #pass({ cursor, gap }: { cursor: string; gap: string | null }, written: number): void {
    const serial = parseCursor(cursor)?.serial ?? 0
    const passed = this.#owed.splice(0, this.#owed.findLastIndex((owed) => owed.serial < serial) + 1)
    const missing = passed.reduce((sum, { count }) => sum + count, -this.#written - written)
    this.#written = this.#owed[0]?.serial === serial ? Math.max(0, -missing) : 0
    this.#nextSerial = Math.max(this.#nextSerial, serial)
    this.cursor = cursor
    if (gap) this.#onDropped(Math.max(1, missing), { cause: gap })
  }

  #countIn(serial: number, { item }: LogEntry): number {
    const place = parseCursor(this.cursor)
    if (item.owner !== this.#master.membership.key || serial < (place?.serial ?? 0)) return 0
    const events = item.type === 'job' ? eventsOf(item) : item.handover ? [] : [item]
    return events.slice(serial === place?.serial ? place.skip : 0).filter(({ tag }) => this.#matches(tag)).length
  }

  #itemOf({ id, tag, atMs, data }: FleetEvent): Item {
    const master = this.#master.settings.id
    return { kind: 'event', id, tag, master, atMs, data, bytes: encodeValue(data).length }
  }
}
