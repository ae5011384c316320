// A master's event bus: what the rest of the master publishes to, and reads from.

import { MusterError, messageOf } from '../../base/errors.ts'
import { scopeOf } from '../../fleet/authority.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { MinionEvent, SharedEvent } from '../../protocol/events.ts'
import type { Grant } from '../../protocol/records.ts'
import type { Write } from '../../store/disk.ts'
import { type Dict, type Plain, toDict, type Value } from '../../value/value.ts'
import { formatCursor } from './cursor.ts'
import { type EventPage, type EventQuery, encodeData } from './event.ts'
import { EventLog } from './event-log.ts'
import { EventIntake, minionEventData } from './minion-events.ts'
import { EventReader, endOf } from './reader.ts'
import { requireTag } from './tags.ts'

type Services = Pick<
  MasterContext,
  | 'clock'
  | 'hub'
  | 'jobControl'
  | 'jobStore'
  | 'journal'
  | 'log'
  | 'membership'
  | 'nonce'
  | 'presenceTracker'
  | 'restoration'
  | 'retries'
  | 'settings'
  | 'startedMs'
  | 'tables'
>

/** What an event is about, which decides who sees it. A site master's events are all of its site. */
export type Subject = Partial<Pick<SharedEvent, 'jid' | 'minion' | 'site' | 'depth'>>

export type EventData = Dict | Record<string, Plain>

export class Events {
  readonly log: EventLog
  readonly #master: Services
  readonly #intake: EventIntake

  constructor(master: Services) {
    this.#master = master
    const { membership } = master
    this.log = new EventLog(master)
    this.#intake = new EventIntake(membership.key)
  }

  async load(): Promise<void> {
    await this.log.load(this.#master.restoration.serialFloor)
  }

  /** The cursor at the end of the log, from which a reader gets only future events. */
  get cursor(): string {
    return formatCursor(endOf(this.#master, this.log))
  }

  /** Fires an event that belongs to this master, and adds its `_stamp`. Resolves once it and `also` are synced. */
  async publish(tag: string, data: EventData, subject: Subject = {}, also: Write[] = []): Promise<void> {
    await this.log.append([this.compose(tag, data, subject)], also)
  }

  /** As `publish`, but never rejects: for an event that may be lost when the disk is full. */
  async announce(tag: string, data: EventData, subject: Subject = {}): Promise<void> {
    await this.publish(tag, data, subject).catch((error) =>
      this.#master.log.debug({ tag, cause: messageOf(error) }, 'an event was not stored'),
    )
  }

  /**
   * The fleet's events in this master's order, a bounded page at a time, until the signal fires. With no `since`, it
   * starts from the moment of this call. A page is read from the disk only when it is asked for.
   */
  read(query: EventQuery, signal: AbortSignal): AsyncIterable<EventPage> {
    return new EventReader(this.#master, this.log, query, signal).pages()
  }

  /** Fires what `event.send` sends from this master's own host, in the shape that a minion's would have. */
  async relay(tag: string, data: Value, depth: number): Promise<void> {
    requireTag(tag, null)
    await this.publish(tag, minionEventData(this.#master.settings.id, tag, data), { depth })
  }

  /** Stores as many of a minion's events as its rate limit allows, and returns how many. The rest come again. */
  async take(sender: Grant, offered: MinionEvent[]): Promise<number> {
    const { clock, log } = this.#master
    const { taken, events, fault } = this.#intake.admit(sender, offered, clock.now(), Math.floor(clock.wall()))
    if (fault) log.warn({ minion: sender.id, cause: fault }, "dropped a minion's event")
    if (events.length === 0) return taken
    await this.log.merge(events).catch((error) => {
      throw new MusterError('unavailable', `this master cannot write to its disk: ${messageOf(error)}`)
    })
    return taken
  }

  compose(tag: string, data: EventData, subject: Subject): SharedEvent {
    const { membership, clock, nonce } = this.#master
    const { jid = null, minion = null, site = null, depth = 0 } = subject
    const { key, self } = membership
    const atMs = Math.floor(clock.wall())
    return {
      type: 'event',
      id: `${key}/${nonce()}`,
      origin: key,
      owner: key,
      atMs,
      tag,
      data: encodeData(toDict(data), atMs),
      jid,
      minion,
      site: (self && scopeOf(self)) ?? site,
      depth,
      handover: null,
    }
  }
}
