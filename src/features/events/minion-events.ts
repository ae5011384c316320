// Checks and rate-limits the events that minions send, and gives them Salt's shapes.

import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { RateLimiter } from '../../base/rate-limiter.ts'
import type { MinionEvent, SharedEvent } from '../../protocol/events.ts'
import type { Key } from '../../protocol/names.ts'
import type { Grant } from '../../protocol/records.ts'
import { decodeValue } from '../../value/codec.ts'
import { type Plain, toDict } from '../../value/value.ts'
import { encodeData } from './event.ts'
import { requireTag } from './tags.ts'

export interface Admitted {
  /** How many of the events, from the first on, the minion need not send again. */
  taken: number
  events: SharedEvent[]
  /** Why some of the taken events were dropped. An honest minion makes the same checks before it sends. */
  fault: string | null
}

const EVENT_COST_MS = 1000 / limits.eventsPerSecond

export class EventIntake {
  readonly #self: Key
  readonly #rateLimiter = new RateLimiter(limits.eventBurstMax * EVENT_COST_MS)

  constructor(self: Key) {
    this.#self = self
  }

  /** `sender` is the grant of the key that signed the events. */
  admit(sender: Grant, offered: MinionEvent[], nowMs: number, wallMs: number): Admitted {
    const admitted: Admitted = { taken: 0, events: [], fault: null }
    for (const event of offered) {
      const bytesCostMs = (1000 * event.data.length) / limits.eventBytesPerSecond
      if (!this.#rateLimiter.spend(sender.key, Math.max(EVENT_COST_MS, bytesCostMs), nowMs)) break
      admitted.taken++
      try {
        admitted.events.push(...this.#shared(sender, event, wallMs))
      } catch (error) {
        admitted.fault = messageOf(error)
      }
    }
    return admitted
  }

  #shared(sender: Grant, event: MinionEvent, atMs: number): SharedEvent[] {
    return wordsOf(sender, event, atMs).map(([tag, data], index) => ({
      type: 'event',
      id: `${sender.key}/${event.nonce}/${index}`,
      origin: this.#self,
      owner: event.owner ?? this.#self,
      ...(event.triedAtMs !== undefined && { triedAtMs: event.triedAtMs }),
      atMs,
      tag,
      data: encodeData(toDict(data), atMs),
      jid: event.jid,
      minion: sender.id,
      site: sender.site,
      depth: event.depth,
      handover: null,
    }))
  }
}

export function minionEventData(id: string, tag: string, data: Plain): Record<string, Plain> {
  return { id, cmd: '_minion_event', pretag: null, data, tag }
}

function wordsOf({ id, key }: Grant, event: MinionEvent, atMs: number): [string, Record<string, Plain>][] {
  const wrapped = (tag: string, data: Plain): [string, Record<string, Plain>] => [tag, minionEventData(id, tag, data)]
  if (event.tag === null) {
    const text = `Minion ${id} started at ${new Date(atMs).toUTCString()}`
    const signedIn = { result: true, act: 'accept', id, pub: key }
    return [['salt/auth', signedIn], wrapped('minion_start', text), wrapped(`salt/minion/${id}/start`, text)]
  }
  requireTag(event.tag, id)
  return [wrapped(event.tag, decodeValue(event.data))]
}
