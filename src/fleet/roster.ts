import { assert } from '../base/assert.ts'
import { append } from '../base/batches.ts'
import { limits } from '../base/limits.ts'
import type { Key } from '../protocol/names.ts'
import type { Addresses, AnyRecord, Grant, Revocation, TokenRecord } from '../protocol/records.ts'
import type { Signed } from '../protocol/statements.ts'
import { isFleetMaster, isHub, mayEnrol, maySign } from './authority.ts'

/** What a record takes beside its body. */
export const RECORD_EXTRA_BYTES = 200

/** A record whose signature has been checked. */
export interface VerifiedRecord<R extends AnyRecord = AnyRecord> {
  digest: string
  signed: Signed
  record: R
  /** The order in which this node learnt it. A record always comes after those that give its signer authority. */
  order: number
}

export interface RosterChange {
  added: VerifiedRecord[]
  dropped: VerifiedRecord[]
}

/**
 * Who belongs to the fleet: a set of signed records that only grows, and in which a revocation wins.
 * Any two nodes that hold the same records agree, but for which of two keys holds a contested id.
 */
export class Roster {
  readonly founding: VerifiedRecord<Grant>
  #records = new Map<string, VerifiedRecord>()
  /** Every master there has been, since a revoked one's kept records stay valid. */
  #masters = new Map<Key, Grant>()
  #grants = new Map<Key, VerifiedRecord<Grant>[]>()
  #current = new Map<Key, VerifiedRecord<Grant>>()
  #claimants = new Map<string, Key[]>()
  #minionCounts = new Map<string, number>()
  #tokens = new Map<Key, VerifiedRecord<TokenRecord>>()
  #revokedTokens = new Set<Key>()
  #revokedAccounts = new Set<string>()
  #addresses = new Map<Key, Addresses>()
  #aboutHubs = new Set<VerifiedRecord>()
  /** By signer, so that no master can use up another's room. */
  #unknownBytes = new Map<Key, number>()
  readonly #revocations = new Map<Key, { revocation: Revocation; by: Grant }[]>()
  readonly #kept = new Map<Key, Set<string>>()
  readonly #tokenUsers = new Map<Key, Set<Key>>()

  constructor(founding: VerifiedRecord<Grant>) {
    this.founding = founding
    this.#index(founding, founding.record, [])
  }

  has(digest: string): boolean {
    return this.#records.has(digest)
  }

  /** All records, in an order in which another node can accept them. */
  records(): Iterable<VerifiedRecord> {
    return this.#records.values()
  }

  /** The records that minions hold: enough to verify a master's signature, and to know a revoked relay. */
  recordsForMinions(): Iterable<VerifiedRecord> {
    return this.#aboutHubs
  }

  concernsMinions(held: VerifiedRecord): boolean {
    return this.#aboutHubs.has(held)
  }

  /** The key's grant, unless it is revoked. */
  grant(key: Key): Grant | undefined {
    return this.#current.get(key)?.record
  }

  heldGrant(key: Key): VerifiedRecord<Grant> | undefined {
    return this.#current.get(key)
  }

  *members(): Iterable<Grant> {
    for (const { record } of this.#current.values()) yield record
  }

  masters(): Grant[] {
    return [...this.#masters.keys()].flatMap((key) => this.grant(key) ?? [])
  }

  /** A master's grant, even if it has been revoked. */
  everMaster(key: Key): Grant | undefined {
    return this.#masters.get(key)
  }

  masterNumbers(): Set<number | undefined> {
    return new Set([...this.#masters.values()].map(({ master }) => master?.number))
  }

  /** Of the keys that were granted this id, the one that this node knew first. */
  holder(id: string): Grant | undefined {
    const [key] = this.#claimants.get(id) ?? []
    return key === undefined ? undefined : this.grant(key)
  }

  conflicts(): [id: string, keys: Key[]][] {
    return [...this.#claimants].filter(([, keys]) => keys.length > 1)
  }

  /** The sites that have, or have had, a minion. */
  sites(): string[] {
    return [...this.#minionCounts.keys()]
  }

  minionCount(site: string): number {
    return this.#minionCounts.get(site) ?? 0
  }

  /** The latest revocation of a key, by a master that has a say over it. It may since have been granted again. */
  revocation(key: Key): Revocation | undefined {
    const host = this.grant(key) ?? this.#masters.get(key)
    const all = (this.#revocations.get(key) ?? []).flatMap(({ revocation, by }) =>
      !host || mayEnrol(by, host) ? revocation : [],
    )
    return all.sort((a, b) => b.generation - a.generation || Number(b.rejected) - Number(a.rejected))[0]
  }

  revocations(): Revocation[] {
    return [...this.#revocations.keys()].flatMap((key) => (this.grant(key) ? [] : (this.revocation(key) ?? [])))
  }

  /** Stops at the highest generation that a record can hold, so a key that was given that one can still be revoked. */
  nextGeneration(key: Key): number {
    const last = Math.max(this.grant(key)?.generation ?? 0, this.revocation(key)?.generation ?? 0)
    return Math.min(last + 1, Number.MAX_SAFE_INTEGER)
  }

  token(key: Key): VerifiedRecord<TokenRecord> | undefined {
    return this.#tokens.get(key)
  }

  tokens(): Iterable<VerifiedRecord<TokenRecord>> {
    return this.#tokens.values()
  }

  isTokenRevoked(key: Key): boolean {
    return this.#revokedTokens.has(key)
  }

  isAccountRevoked(master: Key, hash: Key): boolean {
    return this.#revokedAccounts.has(master + hash)
  }

  tokenUses(key: Key): number {
    return this.#tokenUsers.get(key)?.size ?? 0
  }

  addresses(key: Key): Addresses | undefined {
    return this.#addresses.get(key)
  }

  /** What a master advertises, or else where it listens. */
  dialAddresses(key: Key): Addresses['advertised'] {
    const { advertised = [], listening = null } = this.addresses(key) ?? {}
    return advertised.length > 0 || !listening ? advertised : [listening]
  }

  /** Revocations whose signer has since been revoked. This node honours them, but one that is new to them would not. */
  orphanedRevocations(): Revocation[] {
    const sound = new Set<string>()
    const orphans: Revocation[] = []
    for (const held of this.#records.values()) {
      if (held.record.type !== 'revocation') continue
      if (this.#signerOf(held)) sound.add(`${held.record.key} ${held.record.generation}`)
      else orphans.push(held.record)
    }
    return orphans.filter(({ key, generation }) => !sound.has(`${key} ${generation}`))
  }

  /** Takes a record if its signer had the right. `trusted` is for a revocation from this node's own store. */
  add(held: VerifiedRecord, trusted = false): RosterChange {
    const { record } = held
    const signer = this.#signerOf(held) ?? (trusted && record.type === 'revocation' ? this.#formerly(held) : undefined)
    const dropped: VerifiedRecord[] = []
    if (this.has(held.digest) || !signer || !this.#index(held, signer, dropped)) return { added: [], dropped }
    if (record.type === 'revocation' && this.#kept.has(record.key)) this.#rebuild(dropped)
    assert(!('key' in record && this.#kept.has(record.key) && this.grant(record.key)), 'a revoked master has no grant')
    return { added: [held], dropped }
  }

  #signerOf({ signed, record, digest }: VerifiedRecord): Grant | undefined {
    const signer = this.#masters.get(signed.by)
    const void_ = this.#kept.get(signed.by)?.has(digest) === false
    return signer && !void_ && maySign(signer, record) ? signer : undefined
  }

  /** A revocation, once honoured, outlasts its signer, and even the grant that made that signer a master. */
  #formerly(held: VerifiedRecord): Grant {
    return this.#masters.get(held.signed.by) ?? this.founding.record
  }

  /** Drops what a revoked master signed and its revocation does not keep, and all that rested on that. */
  #rebuild(dropped: VerifiedRecord[]): void {
    const records = [...this.#records.values()]
    this.#records = new Map()
    this.#masters = new Map()
    this.#grants = new Map()
    this.#current = new Map()
    this.#claimants = new Map()
    this.#minionCounts = new Map()
    this.#tokens = new Map()
    this.#revokedTokens = new Set()
    this.#revokedAccounts = new Set()
    this.#addresses = new Map()
    this.#aboutHubs = new Set()
    this.#unknownBytes = new Map()
    for (const held of records) {
      if (held.record.type === 'revocation') {
        this.#hold(held, isHub(held.record))
        continue
      }
      const signer = held === this.founding ? this.founding.record : this.#signerOf(held)
      if (!signer || !this.#index(held, signer, dropped)) dropped.push(held)
    }
  }

  #hold(held: VerifiedRecord, aboutHub: boolean): true {
    this.#records.set(held.digest, held)
    if (aboutHub) this.#aboutHubs.add(held)
    return true
  }

  #index(held: VerifiedRecord, signer: Grant, dropped: VerifiedRecord[]): boolean {
    const { record } = held
    switch (record.type) {
      case 'grant':
        this.#countTokenUse(record)
        // A revoked grant shrinks to its revocation, but a master's stays to vouch for what it signed.
        if (!record.master && this.#isRevoked(record)) return false
        if (record.master && !this.#masters.has(record.key)) this.#masters.set(record.key, record)
        append(this.#grants, record.key, { ...held, record })
        this.#hold(held, record.master !== null)
        this.#settle(record.key, dropped)
        return true
      case 'revocation':
        this.#countTokenUse(record)
        append(this.#revocations, record.key, { revocation: record, by: signer })
        if (record.roles.includes('master') || (this.#masters.has(record.key) && isFleetMaster(signer))) {
          this.#kept.set(record.key, new Set([...(this.#kept.get(record.key) ?? []), ...record.keeps]))
        }
        this.#settle(record.key, dropped)
        return this.#hold(held, isHub(record))
      case 'token':
        if (!this.#tokens.has(record.key)) this.#tokens.set(record.key, { ...held, record })
        return this.#hold(held, false)
      case 'token-revocation': {
        if (record.account) {
          this.#revokedAccounts.add(signer.key + record.key)
          return this.#hold(held, false)
        }
        const token = this.#tokens.get(record.key)
        if (!isFleetMaster(signer) && !(token && mayEnrol(signer, token.record))) return false
        this.#revokedTokens.add(record.key)
        return this.#hold(held, false)
      }
      case 'addresses':
        if (record.serial >= (this.#addresses.get(signer.key)?.serial ?? 0)) this.#addresses.set(signer.key, record)
        return this.#hold(held, true)
      case 'unknown': {
        const { length } = held.signed.body
        const bytes = (this.#unknownBytes.get(signer.key) ?? 0) + length + RECORD_EXTRA_BYTES
        if (length > limits.unknownRecordMaxBytes || bytes > limits.unknownRecordsMaxBytes) return false
        this.#unknownBytes.set(signer.key, bytes)
        return this.#hold(held, false)
      }
    }
  }

  #countTokenUse({ token, key }: Grant | Revocation): void {
    if (token) this.#tokenUsers.set(token, (this.#tokenUsers.get(token) ?? new Set<Key>()).add(key))
  }

  #isRevoked(grant: Grant): boolean {
    // A master's key is never granted again, since its old signatures could not be told from new ones.
    if (this.#kept.has(grant.key)) return true
    const revocations = this.#revocations.get(grant.key) ?? []
    return revocations.some(({ revocation, by }) => revocation.generation >= grant.generation && mayEnrol(by, grant))
  }

  /**
   * Chooses the key's grant afresh: one from a master of the fleet, else one of the site that granted it first, so
   * that no site master can take another's minion. Among those, the newest.
   */
  #settle(key: Key, dropped: VerifiedRecord[]): void {
    const live: VerifiedRecord<Grant>[] = []
    for (const held of this.#grants.get(key) ?? []) {
      if (!this.#isRevoked(held.record)) live.push(held)
      else if (!held.record.master && this.#records.delete(held.digest)) dropped.push(held)
    }
    const rank = ({ signed, record }: VerifiedRecord<Grant>): number =>
      isFleetMaster(this.#masters.get(signed.by)) ? 2 : Number(record.site === live[0]?.record.site)
    const [next] = live.toSorted((a, b) => rank(b) - rank(a) || b.record.generation - a.record.generation)
    const before = this.grant(key)
    if (next) {
      this.#grants.set(key, live)
      this.#current.set(key, next)
    } else {
      this.#grants.delete(key)
      this.#current.delete(key)
    }
    this.#recount(before, -1)
    this.#recount(next?.record, 1)
    if (before?.id === next?.record.id) return
    if (next) append(this.#claimants, next.record.id, key)
    if (!before) return
    const others = (this.#claimants.get(before.id) ?? []).filter((other) => other !== key)
    if (others.length > 0) this.#claimants.set(before.id, others)
    else this.#claimants.delete(before.id)
  }

  #recount(grant: Grant | undefined, step: number): void {
    if (!grant?.roles.includes('minion')) return
    this.#minionCounts.set(grant.site, this.minionCount(grant.site) + step)
    assert(this.minionCount(grant.site) >= 0, "a site's count adds up to its minions")
  }
}
