import { assert } from '../base/assert.ts'
import { backoffMs } from '../base/backoff.ts'
import type { Key } from '../protocol/names.ts'
import type { Signed } from '../protocol/statements.ts'

export interface Delivery {
  to: Key
  issuer: Key
  signed: Signed
}

interface Item {
  issuer: Key
  signed: Signed
  /** Whether a master other than the issuer may take it. */
  anyMaster: boolean
  /** Another master has the report, so only the issuer is still to be told. */
  kept: boolean
  tries: number
  dueMs: number
}

/** Long enough for a master to get through a whole fleet's answers. A lost link is noticed by other means. */
const FIRST_RETRY_MS = 10_000

/** Sends each final report until its issuer acknowledges it, and to another master while the issuer is out of reach. */
export class Outbox {
  readonly #items = new Map<string, Item>()
  #epochs = new Map<Key, string>()
  bytes = 0

  get size(): number {
    return this.#items.size
  }

  get wakeAtMs(): number {
    let atMs = Number.POSITIVE_INFINITY
    for (const { dueMs } of this.#items.values()) atMs = Math.min(atMs, dueMs)
    return atMs
  }

  /** Whether a result is here that no master has. */
  holdsOnlyCopy(jid: string): boolean {
    const item = this.#items.get(jid)
    return item?.anyMaster === true && !item.kept
  }

  put(jid: string, issuer: Key, signed: Signed, anyMaster: boolean, nowMs: number): Delivery[] {
    this.remove(jid)
    const item = { issuer, signed, anyMaster, kept: false, tries: 0, dueMs: nowMs }
    this.#items.set(jid, item)
    this.bytes += signed.body.length
    return this.#send(item, nowMs)
  }

  /** True if the acknowledgement is the issuer's, which removes the report. */
  acknowledged(jid: string, by: Key): boolean {
    const item = this.#items.get(jid)
    if (item?.issuer === by) this.remove(jid)
    else if (item) item.kept = true
    return item?.issuer === by
  }

  remove(jid: string): void {
    this.bytes -= this.#items.get(jid)?.signed.body.length ?? 0
    this.#items.delete(jid)
    assert(this.size > 0 ? this.bytes >= 0 : this.bytes === 0, "the outbox's bytes add up to its reports")
  }

  /** Takes the masters in reach, each with the epoch of its route. */
  reach(epochs: Map<Key, string>, nowMs: number): Delivery[] {
    const before = this.#epochs
    this.#epochs = epochs
    const affected = [...this.#items.values()].filter(
      ({ issuer }) => !epochs.has(issuer) || epochs.get(issuer) !== before.get(issuer),
    )
    for (const item of affected) item.tries = 0
    return affected.flatMap((item) => this.#send(item, nowMs))
  }

  /** Sends these reports of an issuer again now. */
  resend(issuer: Key, isWanted: (signed: Signed) => boolean, nowMs: number): Delivery[] {
    const wanted = [...this.#items.values()].filter((item) => item.issuer === issuer && isWanted(item.signed))
    return wanted.flatMap((item) => this.#send(item, nowMs))
  }

  tick(nowMs: number): Delivery[] {
    return [...this.#items.values()].flatMap((item) => (item.dueMs <= nowMs ? this.#send(item, nowMs) : []))
  }

  #send(item: Item, nowMs: number): Delivery[] {
    const others = item.anyMaster && !item.kept ? [...this.#epochs.keys()] : []
    const to = this.#epochs.has(item.issuer) ? item.issuer : others[item.tries % others.length]
    if (to === undefined) {
      item.dueMs = Number.POSITIVE_INFINITY
      return []
    }
    assert(to === item.issuer || item.anyMaster, 'only its issuer is sent a report that may not be the first')
    item.dueMs = nowMs + backoffMs(FIRST_RETRY_MS, item.tries++)
    return [{ to, issuer: item.issuer, signed: item.signed }]
  }
}
