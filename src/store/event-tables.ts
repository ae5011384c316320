import * as v from 'valibot'
import { AdvertisedRules, LogEntry, MinionEvent } from '../protocol/events.ts'
import { Count } from '../protocol/names.ts'
import type { Disk } from './disk.ts'
import { Table } from './table.ts'

/** The reactor is past `cursor`, and has begun these reactions to the event `id`. */
const ReactorPlace = v.object({ cursor: v.string(), id: v.nullable(v.string()), begun: v.array(v.string()) })
export type ReactorPlace = v.InferOutput<typeof ReactorPlace>

export class EventTables {
  /** On a minion, by `sortable(order)`: the events that no master has taken */
  readonly outbox: Table<MinionEvent>

  // On a master
  /** By `sortable(serial)` */
  readonly log: Table<LogEntry>
  /** By id: the shared events that are in the log */
  readonly held: Table<true>
  /** Under `serial` and `time`: the newest entry that was deleted from the log */
  readonly trimmed: Table<number>
  /** By a master's key: how much of its log has been read from here */
  readonly pulled: Table<number>
  /** By a master's key */
  readonly duties: Table<AdvertisedRules>
  /** Under `place` */
  readonly reactor: Table<ReactorPlace>

  constructor(disk: Disk) {
    this.outbox = new Table(disk, 'event-outbox', MinionEvent)
    this.log = new Table(disk, 'event', LogEntry)
    this.held = new Table(disk, 'event-held', v.literal(true))
    this.trimmed = new Table(disk, 'event-trimmed', Count)
    this.pulled = new Table(disk, 'event-pulled', Count)
    this.duties = new Table(disk, 'duties', AdvertisedRules)
    this.reactor = new Table(disk, 'reactor', ReactorPlace)
  }
}
