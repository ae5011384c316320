// A minion can claim any grain. So its pillar is chosen by the grains that were accepted, and a claim that would choose
// other pillar waits for an operator, unless a master's job asked for it.

import { batches } from '../../../base/batches.ts'
import { MusterError, messageOf } from '../../../base/errors.ts'
import { limits } from '../../../base/limits.ts'
import { byCodeUnit } from '../../../base/order.ts'
import { plural } from '../../../base/plural.ts'
import { governs } from '../../../fleet/authority.ts'
import { digest } from '../../../fleet/keys.ts'
import type { MasterContext } from '../../../jobs/master/context.ts'
import type { AcceptedGrains, WaitingGrains } from '../../../protocol/held-grains.ts'
import type { Key } from '../../../protocol/names.ts'
import type { Grant } from '../../../protocol/records.ts'
import { encodeValue } from '../../../value/codec.ts'
import { repr, str } from '../../../value/python-text.ts'
import type { Dict, Value } from '../../../value/value.ts'
import { AcceptedGrainsStore } from './accepted.ts'
import {
  type Change,
  changesBetween,
  decodeChange,
  decodeClaims,
  encodeChange,
  isSame,
  withChanges,
} from './changes.ts'
import type { CompileRequest, Review } from './review.ts'

type Services = Pick<
  MasterContext,
  | 'bulk'
  | 'clock'
  | 'grains'
  | 'hasPillar'
  | 'hooks'
  | 'hub'
  | 'identity'
  | 'journal'
  | 'links'
  | 'log'
  | 'membership'
  | 'parts'
  | 'random'
  | 'serve'
  | 'settings'
  | 'tables'
>

const FIRSTS_AT_ONCE = 250

const IDS_NAMED = 10
const VALUE_SHOWN_CHARS = 200

/** The changes of grains that one minion claims, and that have not been accepted. */
export interface Hold {
  /** A digest of exactly these names and values, so that an operator decides on what they saw. */
  code: string
  changes: (Change & { held: Value | undefined })[]
  refused: boolean
}

export class HeldGrains {
  readonly accepted: AcceptedGrainsStore
  readonly #master: Services
  #waiting = new Map<Key, WaitingGrains>()
  /** The minions whose new grains await review, each with its previous grains. */
  readonly #changed = new Map<Key, Uint8Array>()
  #isLooking = false
  #review: Promise<Review> | undefined

  constructor(master: Services) {
    const { membership, hub, grains } = master
    this.#master = master
    this.accepted = new AcceptedGrainsStore(master, hub)
    this.accepted.onLearnt = (key) => void this.#settle(key).catch((error) => this.#complain(key, error))
    grains.onNews((news) => this.#hear(news))
    membership.onChange((added) => {
      for (const { record } of added)
        if (record.type === 'revocation' && !membership.grant(record.key)) this.#setWaiting(record.key, [])
    })
  }

  /** Call after the grains have loaded. Grains that an earlier release stored are accepted as the first. */
  async load(): Promise<void> {
    const { tables, membership, journal, grains } = this.#master
    await this.accepted.load()
    this.#waiting = await tables.waitingGrains.all()
    for (const key of this.#waiting.keys()) if (!membership.grant(key)) this.#setWaiting(key, [])
    // In batches, or a large fleet's grains would be in memory several times over.
    for (const some of batches(grains.keys(), FIRSTS_AT_ONCE)) {
      if (this.#begin(some)) await journal.commit([], false).catch(() => {})
    }
  }

  /** Compiles a minion's pillar from the grains that it may have. Throws what `compile` throws. */
  async pillar(compiling: CompileRequest): Promise<Dict> {
    const { key } = compiling.grant
    if (this.accepted.rankOf(key) === 0)
      this.accepted.begin([[key, this.#master.grains.bytesOf(key) ?? encodeValue(compiling.claimed)]])
    return (await this.#reviewer()).pillar(compiling)
  }

  /** A minion's accepted grains. Throws while they are still on their way from another master. */
  async recordOf({ key, id }: Grant): Promise<AcceptedGrains> {
    const record = await this.accepted.of(key)
    if (record) return record
    throw new MusterError('unavailable', `this master is still fetching the accepted grains of ${id}. Try again.`)
  }

  /** Records the changes that a review holds in one environment. Those no longer claimed are dropped in all. */
  found(key: Key, claimed: Dict, pillarenv: string | null, held: Change[], { refused }: AcceptedGrains): void {
    const others = (this.#waiting.get(key) ?? []).filter((entry) => {
      const { name, value } = decodeChange(entry.change)
      return entry.pillarenv !== pillarenv && isSame(claimed.get(name), value)
    })
    const own = held
      .map(encodeChange)
      .map((change) => ({ change, pillarenv, refused: refused.includes(digest(change)) }))
    // A minion can name any number of environments, so each change is kept under only one.
    const entries = new Map([...others, ...own].map((entry) => [digest(entry.change), entry]))
    this.#setWaiting(key, [...entries.values()].slice(0, limits.waitingGrainsMax))
  }

  async holdOn(grant: Grant): Promise<Hold | null> {
    if (!this.#waiting.has(grant.key)) return null
    const accepted = decodeClaims((await this.recordOf(grant)).grains)
    const entries = this.#waiting.get(grant.key)
    if (!entries) return null
    const digests = entries.map(({ change }) => digest(change)).sort(byCodeUnit)
    return {
      code: Buffer.from(digest(...digests), 'base64url').toString('hex', 0, 8),
      changes: entries
        .map(({ change }) => decodeChange(change))
        .map((one) => ({ ...one, held: accepted.get(one.name) })),
      refused: entries.every(({ refused }) => refused),
    }
  }

  /** Accepts changes. Jobs submitted before a change's `atMs` no longer count for that grain. */
  accept(grant: Grant, changes: (Change & { atMs: number })[]): Promise<void> {
    return this.#decide(grant, (record) => ({
      ...record,
      grains: encodeValue(withChanges(decodeClaims(record.grains), changes)),
      setAtMs: [...new Map([...record.setAtMs, ...changes.map(({ name, atMs }) => [str(name), atMs] as const)])],
    }))
  }

  refuse(grant: Grant, changes: Change[]): Promise<void> {
    return this.#decide(grant, (record) => ({ ...record, refused: changes.map((one) => digest(encodeChange(one))) }))
  }

  warnings(): string[] {
    const { membership } = this.#master
    const ids = [...this.#waiting]
      .flatMap(([key, entries]) => (entries.every(({ refused }) => refused) ? [] : membership.idOf(key)))
      .sort(byCodeUnit)
    if (ids.length === 0) return []
    const named = ids.slice(0, IDS_NAMED).join(', ') + (ids.length > IDS_NAMED ? ', ...' : '')
    return [
      `changed grains that would give other pillar wait for an operator on ${plural(ids.length, 'host')}: ${named}. To see them: muster run grains.waiting`,
    ]
  }

  async #decide(grant: Grant, change: (record: AcceptedGrains) => AcceptedGrains): Promise<void> {
    const record = await this.recordOf(grant)
    // Start again if another decision was made while the record was being read.
    if (record.rank < this.accepted.rankOf(grant.key)) return this.#decide(grant, change)
    await this.accepted.decide(grant.key, change(record))
    await this.#settle(grant.key)
  }

  /** Updates a minion's waiting changes after a decision: drops the accepted, and marks the refused. */
  async #settle(key: Key): Promise<void> {
    const record = this.#waiting.has(key) ? await this.accepted.of(key) : undefined
    if (!record) return
    const accepted = decodeClaims(record.grains)
    const left = (this.#waiting.get(key) ?? []).flatMap((entry) => {
      const { name, value } = decodeChange(entry.change)
      return isSame(accepted.get(name), value)
        ? []
        : { ...entry, refused: record.refused.includes(digest(entry.change)) }
    })
    this.#setWaiting(key, left)
  }

  #setWaiting(key: Key, entries: WaitingGrains): void {
    const { journal, tables, membership, log } = this.#master
    const before = this.#waiting.get(key) ?? []
    const stampOf = (list: WaitingGrains) => list.map(({ change, refused }) => digest(change) + refused).join()
    if (entries.length === 0) this.#waiting.delete(key)
    else this.#waiting.set(key, entries)
    if (stampOf(before) === stampOf(entries)) return
    journal.writeEventually([
      entries.length === 0 ? tables.waitingGrains.delete(key) : tables.waitingGrains.put(key, entries),
    ])
    if (before.length === 0)
      log.warn({ minion: membership.idOf(key) }, 'changed grains would give other pillar: muster run grains.waiting')
  }

  /** Accepts the present grains of the minions that have no accepted ones yet. True if there were any. */
  #begin(keys: Key[]): boolean {
    const { membership, grains } = this.#master
    const firsts = keys.flatMap((key): [Key, Uint8Array][] => {
      const bytes = this.accepted.rankOf(key) === 0 && this.#governed(key) && grains.bytesOf(key)
      return bytes ? [[key, bytes]] : []
    })
    if (membership.self) this.accepted.begin(firsts)
    return firsts.length > 0
  }

  #governed(key: Key): Grant | undefined {
    const { membership } = this.#master
    const grant = membership.grant(key)
    return grant && governs(membership.self, grant.site) ? grant : undefined
  }

  #hear(news: [Key, Uint8Array | null][]): void {
    for (const [key, before] of news) {
      if (!this.#changed.has(key) && this.accepted.rankOf(key) > 0) this.#changed.set(key, before ?? new Uint8Array())
    }
    this.#begin(news.map(([key]) => key))
    if (!this.#isLooking && this.#changed.size > 0) void this.#look()
  }

  /** Reviews one minion at a time, so that a fleet-wide kernel upgrade occupies only one pillar compile slot. */
  async #look(): Promise<void> {
    this.#isLooking = true
    for (const [key, before] of this.#changed) {
      this.#changed.delete(key)
      await this.#lookAt(key, before).catch((error) => this.#complain(key, error))
    }
    this.#isLooking = false
  }

  async #lookAt(key: Key, before: Uint8Array): Promise<void> {
    const [grant, record] = [this.#governed(key), await this.accepted.of(key)]
    const now = this.#master.grains.bytesOf(key)
    if (!grant || !record || !now) return
    const claimed = decodeClaims(now)
    const changes = changesBetween(decodeClaims(before.length > 0 ? before : record.grains), claimed)
    if (changes.length > 0) await (await this.#reviewer()).changed(grant, changes)
  }

  #reviewer(): Promise<Review> {
    this.#review ??= import('./review.ts').then(({ Review }) => new Review(this.#master, this))
    return this.#review
  }

  #complain(key: Key, error: unknown): void {
    const { log, membership } = this.#master
    log.warn({ minion: membership.idOf(key), cause: messageOf(error) }, 'cannot review changed grains')
  }
}

/** What `muster why` says of a hold, and the next step. */
export function describeHold(
  id: string,
  { code, changes, refused }: Hold,
  withValues: boolean,
): { text: string; next: string } {
  const shown = (value: Value | undefined) =>
    value === undefined ? 'nothing' : repr(value).slice(0, VALUE_SHOWN_CHARS)
  const claims = changes.map(
    ({ name, held, value }) => `${shown(name)} is held at ${shown(held)}, and claimed as ${shown(value)}`,
  )
  const standing = refused ? 'an operator has refused it' : 'it waits for an operator'
  if (!withValues) return { text: `a change would give other pillar, and ${standing}`, next: 'ask an operator' }
  return {
    text: `${claims.join('; ')}. That would give other pillar, and ${standing}`,
    next: `if the change is right: muster run grains.accept ${id} ${code}${refused ? '' : '. If not: the same with grains.refuse'}`,
  }
}
