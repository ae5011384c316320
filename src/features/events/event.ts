// An event as its readers get it.

import { limits } from '../../base/limits.ts'
import type { Key } from '../../protocol/names.ts'
import { encodeValue } from '../../value/codec.ts'
import type { Dict } from '../../value/value.ts'

export interface FleetEvent {
  /** The same on every master. */
  id: string
  /** Reading from here gives what follows this event. */
  cursor: string
  tag: string
  /** In Salt's shape, with `_stamp`. */
  data: Dict
  atMs: number
  /** When the minion first tried to send the event. */
  triedAtMs?: number
  /** The one master that owns the event. Whatever must happen once in the fleet, such as a reaction, happens there. */
  owner: Key
  /** The job, runner call or wheel call that the event is about, or that fired it. */
  jid: string | null
  /** The verified id of the minion that the event is about, or that sent it. */
  minion: string | null
  site: string | null
  /** How many reactions and jobs lie between an operator and this event. */
  depth: number
  /** Only for the reactor: the tag globs for which the event's first owner has asked this master to react. */
  handover: string[] | null
}

export interface EventQuery {
  /** A cursor, a duration such as `10m`, or a time. Null starts with the next event. */
  since: string | null
  /** Whether to wait for more at the end of the log. */
  follow: boolean
  /** Filters by tag, before any event's data is loaded or decoded. */
  matches?(tag: string): boolean
  /** Only the events that belong to this master. Each event is then read on one master of the fleet. */
  own?: boolean
  /** Includes the copies that other masters hand over for a reaction. */
  handovers?: boolean
}

export interface EventPage {
  /** Empty where the reader has only moved past events that it did not ask for. */
  events: FleetEvent[]
  /** Where to resume once the page has been dealt with. */
  cursor: string
  /** If set, says why events may be missing before this page. */
  gap: string | null
}

/** Salt's `_stamp`: UTC to the microsecond, with no zone. */
export function formatStamp(wallMs: number): string {
  return new Date(wallMs).toISOString().replace('Z', '000')
}

/** Encodes an event's data with its `_stamp`. If it is too large, the largest values become `VALUE_TRIMMED`. */
export function encodeData(data: Dict, atMs: number): Uint8Array {
  const maxBytes = limits.eventMaxBytes + limits.resultSlackBytes
  const stamped: Dict = new Map([...data, ['_stamp', formatStamp(atMs)]])
  const whole = encodeValue(stamped)
  if (whole.length <= maxBytes) return whole
  const sizes = [...stamped].map(([key, value]) => ({ key, bytes: encodeValue(value).length }))
  let excessBytes = whole.length - limits.eventMaxBytes
  for (const { key, bytes } of sizes.sort((a, b) => b.bytes - a.bytes)) {
    if (excessBytes <= 0) break
    stamped.set(key, 'VALUE_TRIMMED')
    excessBytes -= bytes
  }
  const trimmed = encodeValue(stamped)
  return trimmed.length <= maxBytes ? trimmed : encodeData(new Map([['data', 'VALUE_TRIMMED']]), atMs)
}
