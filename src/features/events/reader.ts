// Reads the event log from a cursor, and makes job events from the history as it goes.

import { batches } from '../../base/batches.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { heldCount, targetView } from '../../jobs/requests/views.ts'
import type { JobPointer, LogEntry, SharedEvent } from '../../protocol/events.ts'
import type { Job, Row } from '../../protocol/history.ts'
import { rowKey } from '../../store/tables.ts'
import { decodeValue } from '../../value/codec.ts'
import { type Dict, isDict } from '../../value/value.ts'
import { type Cursor, formatCursor, parseSince } from './cursor.ts'
import { type EventPage, type EventQuery, type FleetEvent, formatStamp } from './event.ts'
import type { EventLog } from './event-log.ts'
import { eventsOf, type JobEvent, newData, noReturnData, returnData } from './job-events.ts'

type Services = Pick<
  MasterContext,
  'clock' | 'hub' | 'jobControl' | 'jobStore' | 'membership' | 'presenceTracker' | 'retries' | 'startedMs' | 'tables'
>

/** A page ends at about this many job events, each of which may hold a result. */
const PAGE_EVENTS = 32
/** How long to wait for a replicated job's rows, which can arrive a moment after the job. */
const TARGETS_WAIT_MS = 2000
const PAST_RETENTION = 'some events are past their retention, and were skipped'

export class EventReader {
  readonly #master: Services
  readonly #log: EventLog
  readonly #query: EventQuery
  readonly #signal: AbortSignal
  readonly #start: Cursor | number
  #place: Cursor
  #gap: string | null = null

  /** Throws for a `since` that cannot be read. */
  constructor(master: Services, log: EventLog, query: EventQuery, signal: AbortSignal) {
    this.#master = master
    this.#log = log
    this.#query = query
    this.#signal = signal
    this.#place = endOf(master, log)
    this.#start = query.since === null ? this.#place : parseSince(query.since, master.clock.wall())
  }

  async *pages(): AsyncIterable<EventPage> {
    const log = this.#log
    const { follow } = this.#query
    const lastSerial = follow ? Number.POSITIVE_INFINITY : log.head
    await this.#seek()
    if (this.#gap) yield this.#page([])
    while (!this.#signal.aborted && this.#place.serial <= lastSerial) {
      const { head } = log
      if (this.#place.serial > head) {
        await log.grown.wait(undefined, this.#signal)
        continue
      }
      const entries = await log.page(this.#place.serial)
      if (this.#place.serial <= log.trimmed.serial) {
        this.#gap = PAST_RETENTION
        this.#place = { ...this.#place, serial: log.trimmed.serial + 1, skip: 0 }
        yield this.#page([])
      } else if (entries.length === 0) this.#place = { ...this.#place, serial: head + 1, skip: 0 }
      else yield* this.#read(entries)
    }
  }

  async #seek(): Promise<void> {
    const start = this.#start
    const end = endOf(this.#master, this.#log)
    // With `own`, a cursor from before this master enrolled and got its number is still a position in this log.
    if (typeof start !== 'number' && (this.#query.own || start.master === end.master) && start.serial <= end.serial) {
      this.#place = { ...start, master: end.master }
      return
    }
    const atMs = Math.max(0, Math.floor(typeof start === 'number' ? start : start.atMs))
    if (typeof start !== 'number')
      this.#gap = "the cursor is not from this master's log, so events near its time may be missing or repeated"
    else if (this.#log.trimmed.serial > 0 && atMs <= this.#log.trimmed.atMs) this.#gap = PAST_RETENTION
    this.#place = { ...end, serial: await this.#log.seek(atMs), atMs }
  }

  async *#read(entries: [number, LogEntry][]): AsyncIterable<EventPage> {
    let events: FleetEvent[] = []
    for (const [serial, { item, loggedAtMs: atMs }] of entries) {
      const skip = serial === this.#place.serial ? this.#place.skip : 0
      const place = { master: this.#place.master, serial, skip, atMs }
      const next = { ...place, serial: serial + 1, skip: 0 }
      const isWanted = !this.#query.own || item.owner === this.#master.membership.key
      if (isWanted && item.type === 'event') events.push(...this.#shared(item, next))
      if (isWanted && item.type === 'job') {
        for await (const [some, reached] of this.#ofJob(item, place)) {
          events.push(...some)
          this.#place = reached
          if (events.length < PAGE_EVENTS) continue
          yield this.#page(events)
          if (this.#signal.aborted) return
          events = []
        }
      }
      this.#place = next
    }
    yield this.#page(events)
  }

  #page(events: FleetEvent[]): EventPage {
    const gap = this.#gap
    this.#gap = null
    return { events, cursor: formatCursor(this.#place), gap }
  }

  #shared({ type: _, origin: __, ...event }: SharedEvent, next: Cursor): FleetEvent[] {
    const { handovers, matches } = this.#query
    if (event.handover ? !handovers : matches?.(event.tag) === false) return []
    return [{ ...event, cursor: formatCursor(next), data: readData(event.data) }]
  }

  /** The matching events of one job pointer, in batches, each with the cursor that follows it. */
  async *#ofJob(pointer: JobPointer, place: Cursor): AsyncIterable<[FleetEvent[], Cursor]> {
    const { tables } = this.#master
    const { jid, owner } = pointer
    const wanted = eventsOf(pointer)
      .map((event, index) => ({ ...event, after: { ...place, skip: index + 1 } }))
      .filter(({ tag, after }) => after.skip > place.skip && this.#query.matches?.(tag) !== false)
    const job = wanted.length > 0 ? await tables.jobs.get(jid) : undefined
    if (wanted.length > 0 && !job) this.#gap = PAST_RETENTION
    if (!job) return
    let opening: Dict | undefined
    for (const some of batches(wanted, PAGE_EVENTS)) {
      const rows = await tables.rows.getMany(some.map(({ id }) => rowKey(jid, id ?? '')))
      if (some.some(({ id }) => id === null)) opening ??= newData(job, await this.#targets(job, place.atMs))
      const events = some.flatMap((event, at): FleetEvent[] => {
        const data = dataOf(event, job, rows[at], opening)
        if (!data) this.#gap = PAST_RETENTION
        if (!data) return []
        const { tag, id: minion, after } = event
        const atMs = minion === null ? job.submittedAtMs : place.atMs
        const about = { jid, minion, site: rows[at]?.site ?? null, depth: job.depth, handover: null }
        return [
          {
            id: tag,
            cursor: formatCursor(after),
            tag,
            data: data.set('_stamp', formatStamp(atMs)),
            atMs,
            owner,
            ...about,
          },
        ]
      })
      yield [events, some.at(-1)?.after ?? place]
    }
  }

  async #targets(job: Job, loggedAtMs: number): Promise<Pick<Row, 'id' | 'key'>[]> {
    const { jobStore, clock } = this.#master
    const endMs = clock.now() + Math.min(TARGETS_WAIT_MS, loggedAtMs + TARGETS_WAIT_MS - clock.wall())
    for (;;) {
      const targets: Pick<Row, 'id' | 'key'>[] = []
      for await (const rows of jobStore.rows(job.jid)) targets.push(...rows.map(({ id, key }) => ({ id, key })))
      if (targets.length >= heldCount(this.#master, job) || clock.now() >= endMs || this.#signal.aborted) return targets
      await jobStore.grown.wait(TARGETS_WAIT_MS / 10, this.#signal)
    }
  }
}

export function endOf({ membership, clock }: Services, log: EventLog): Cursor {
  const master = membership.self?.master?.number ?? 0
  return { master, serial: log.head + 1, skip: 0, atMs: Math.floor(clock.wall()) }
}

function dataOf({ kind }: JobEvent, job: Job, row: Row | undefined, opening: Dict | undefined): Dict | undefined {
  if (kind === 'new') return opening
  if (kind === 'published') return new Map([['minions', opening?.get('minions') ?? []]])
  return row && (kind === 'ret' ? returnData : noReturnData)(job, targetView(job, row, null))
}

/** One event that cannot be read must not end the reading of the others. */
function readData(bytes: Uint8Array): Dict {
  try {
    const data = decodeValue(bytes)
    return isDict(data) ? data : new Map([['data', data]])
  } catch {
    return new Map([['data', 'VALUE_TRIMMED']])
  }
}
