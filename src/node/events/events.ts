// A master's event bus: what the rest of the master publishes to, and reads from.
import { messageOf } from '../../core/errors.ts'
import type { SharedEvent } from '../../core/events.ts'
import { type Dict, type Plain, toDict } from '../../core/value.ts'
import { formatCursor } from '../../events/cursor.ts'
import { type EventPage, encodeData } from '../../events/event.ts'
import { scopeOf } from '../../fleet/authority.ts'
import type { Write } from '../../store/disk.ts'
import type { Master } from '../master/master.ts'
import { EventLog } from './event-log.ts'
import { type EventQuery, EventReader, endOf } from './reader.ts'

/** What an event is about, which decides who sees it. A site master's events are all of its site. */
export type Subject = Partial<Pick<SharedEvent, 'jid' | 'minion' | 'site' | 'depth'>>

export type EventData = Dict | Record<string, Plain>

export class Events {
  readonly log: EventLog
  readonly #master: Master

  constructor(master: Master) {
    this.#master = master
    this.log = new EventLog(master.host)
  }

  async load(): Promise<void> {
    await this.log.load()
  }

  /** The cursor from which a reader gets only what is yet to come. */
  get cursor(): string {
    return formatCursor(endOf(this.#master, this.log))
  }

  /** Fires an event that belongs to this master, and adds its `_stamp`. Resolves once it and `also` are synced. */
  async publish(tag: string, data: EventData, subject: Subject = {}, also: Write[] = []): Promise<void> {
    await this.log.append([this.compose(tag, data, subject)], also)
  }

  /** As `publish`, for an event whose loss to a full disk must stop nothing. */
  async announce(tag: string, data: EventData, subject: Subject = {}): Promise<void> {
    await this.publish(tag, data, subject).catch((error) =>
      this.#master.host.log.debug({ tag, cause: messageOf(error) }, 'an event was not stored'),
    )
  }

  /**
   * The fleet's events in this master's order, a bounded page at a time, until the signal fires. With no `since`, it
   * starts from the moment of this call. A page is read from the disk only when it is asked for.
   */
  read(query: EventQuery, signal: AbortSignal): AsyncIterable<EventPage> {
    return new EventReader(this.#master, this.log, query, signal).pages()
  }

  compose(tag: string, data: EventData, subject: Subject): SharedEvent {
    const { membership, clock, nonce } = this.#master.host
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
