import { MusterError } from '../base/errors.ts'
import { governs, isFleetMaster, isHub } from '../fleet/authority.ts'
import { Roster, type RosterChange, type VerifiedRecord } from '../fleet/roster.ts'
import {
  digestOf,
  NO_FLEET,
  readStatement,
  signBody,
  signStatement,
  verifyRecord,
  verifyStatement,
  verifyStatementAside,
} from '../fleet/signing.ts'
import { readChecked } from '../protocol/messages.ts'
import type { Key, Role } from '../protocol/names.ts'
import type { Grant, RosterRecord } from '../protocol/records.ts'
import { type Purpose, type Signed, STATEMENTS, type Statements } from '../protocol/statements.ts'
import type { Write } from '../store/disk.ts'
import type { Journal } from '../store/journal.ts'
import { RosterStore } from '../store/roster-store.ts'
import type { Tables } from '../store/tables.ts'
import type { World } from './world.ts'

/** Who may sign what: a key whose grant has one of these roles at the moment of use. */
const SIGNERS = {
  advert: ['master', 'relay'],
  envelope: ['master'],
  ack: ['master'],
  time: ['master'],
  steer: ['master'],
  answer: ['master'],
  ticket: ['master'],
  report: ['minion'],
  output: ['minion'],
  grains: ['minion'],
  mine: ['minion'],
  scheduled: ['minion'],
  numbering: ['master'],
  ask: ['minion', 'relay'],
} satisfies Partial<Record<Purpose, Role[]>>

/** `source` is the peer that the records came from, if any. */
type Listener = (added: VerifiedRecord[], source: Key | null) => void

/** This node's place in the fleet: its copy of the roster, and the signatures that rest on it. */
export class Membership {
  readonly key: Key
  readonly #world: World
  readonly #store: RosterStore
  readonly #journal: Journal
  readonly #listeners: Listener[] = []
  #roster: Roster | undefined
  #nextOrder = 0

  constructor(world: World, tables: Tables, journal: Journal) {
    this.key = world.identity.key
    this.#world = world
    this.#store = new RosterStore(tables, journal)
    this.#journal = journal
  }

  get fleet(): string | null {
    return this.#roster?.founding.digest ?? null
  }

  get roster(): Roster {
    if (this.#roster) return this.#roster
    throw new MusterError('unavailable', 'this host has not joined a fleet yet. To see what stops it: muster why')
  }

  /** This node's grant: undefined before it is enrolled, and once it knows itself revoked. */
  get self(): Grant | undefined {
    return this.grant(this.key)
  }

  /** Whether this node knows that its own key was revoked, and has no later grant. */
  get isRevoked(): boolean {
    return !this.self && this.#roster?.revocation(this.key) !== undefined
  }

  /** This master's grant. Throws if this host is no master, or has been revoked. */
  authority(): Grant {
    if (this.self?.master) return this.self
    const isRevoked = this.roster.revocation(this.key)
    throw new MusterError(
      'unavailable',
      isRevoked ? 'this master has been revoked. Use another.' : 'this host is no master yet',
    )
  }

  grant(key: Key): Grant | undefined {
    return this.#roster?.grant(key)
  }

  /** The masters and relays whose presence this master shows. */
  watchedHubs(): Grant[] {
    const isWatched = (grant: Grant) => isFleetMaster(grant) || governs(this.self, grant.site)
    return [...this.roster.members()].filter((grant) => isHub(grant) && isWatched(grant))
  }

  /** The id of a key, even a revoked one. An unknown key is returned as it is. */
  idOf(key: Key): string {
    return this.grant(key)?.id ?? this.#roster?.revocation(key)?.id ?? key
  }

  onChange(listener: Listener): void {
    this.#listeners.push(listener)
  }

  async load(): Promise<void> {
    for (const { order, signed, record } of await this.#store.load((signed) => readStatement('record', signed))) {
      const held = { digest: digestOf(signed), signed, record, order }
      this.#nextOrder = held.order + 1
      if (this.#roster) this.#roster.add(held, true)
      else if (record.type === 'grant') this.#roster = new Roster({ ...held, record })
    }
    if (!this.#roster) return
    // They are judged and stored afresh, since this release may be the first here to know their kind.
    const { records, deletions } = await this.#store.loadUnknown()
    this.#apply(this.#add(records), null, deletions)
  }

  async found(grant: Grant): Promise<void> {
    this.join(signStatement(this.#world.identity, NO_FLEET, 'record', grant))
    await this.stored()
  }

  /** Takes the record that founded the fleet. False if it is not one. */
  join(signed: Signed): boolean {
    const record = verifyStatement(this.#world.signatures, NO_FLEET, 'record', signed)
    if (record?.type !== 'grant' || record.key !== signed.by || record.master?.scoped !== false) return false
    const held = { digest: digestOf(signed), signed, record, order: this.#nextOrder++ }
    this.#roster = new Roster(held)
    this.#apply([{ added: [held], dropped: [] }], null)
    return true
  }

  /** Adds the records that are new and rightly signed. */
  learn(records: Signed[], source: Key | null): void {
    this.#apply(this.#add(records), source)
  }

  #add(records: Signed[]): RosterChange[] {
    const { roster } = this
    return records.flatMap((signed) => {
      const digest = digestOf(signed)
      if (roster.has(digest) || !roster.everMaster(signed.by)) return []
      const record = verifyRecord(this.#world.signatures, roster.founding.digest, signed)
      return record ? roster.add({ digest, signed, record, order: this.#nextOrder++ }) : []
    })
  }

  /** Signs records as a master. They take effect at once; `stored` tells when they are on the disk. */
  issue(...records: RosterRecord[]): void {
    const changes = records.map((record) => {
      const signed = this.sign('record', record)
      // Read back, since a stored record that fails its schema would stop the next start.
      return this.roster.add({
        digest: digestOf(signed),
        signed,
        record: readStatement('record', signed),
        order: this.#nextOrder++,
      })
    })
    this.#apply(changes, null)
  }

  stored(): Promise<void> {
    return this.#journal.commit([], true)
  }

  sign<P extends Purpose>(purpose: P, statement: Statements[P]): Signed {
    return signStatement(this.#world.identity, this.roster.founding.digest, purpose, statement)
  }

  /** Adds the signature to a statement of this host's that was made without one. */
  signLate(purpose: Purpose, { body }: Signed): Signed {
    return signBody(this.#world.identity, this.roster.founding.digest, purpose, body)
  }

  /** The statement, if it is genuine and its signer holds a role that may make it. */
  open<P extends keyof typeof SIGNERS>(purpose: P, signed: Signed): Statements[P] | undefined {
    if (!this.maySign(purpose, signed.by)) return undefined
    return verifyStatement(this.#world.signatures, this.roster.founding.digest, purpose, signed)
  }

  /** As `open`, for a statement that came in a box that `sealer` sealed. It needs no signature. */
  openSealed<P extends keyof typeof SIGNERS>(purpose: P, signed: Signed, sealer: Key): Statements[P] | undefined {
    if (signed.by !== sealer || !this.maySign(purpose, sealer)) return undefined
    return readChecked<Statements[P]>(STATEMENTS[purpose], signed.body)
  }

  /** As `open`, on another thread. The signer may be revoked meanwhile, so the caller asks `maySign` again. */
  async openAside<P extends keyof typeof SIGNERS>(purpose: P, signed: Signed): Promise<Statements[P] | undefined> {
    if (!this.maySign(purpose, signed.by)) return undefined
    return verifyStatementAside(this.#world.signatures, this.roster.founding.digest, purpose, signed)
  }

  maySign(purpose: keyof typeof SIGNERS, key: Key): boolean {
    const roles: Role[] = SIGNERS[purpose]
    return this.grant(key)?.roles.some((role) => roles.includes(role)) ?? false
  }

  #apply(changes: RosterChange[], source: Key | null, before: Write[] = []): void {
    const added = changes.flatMap((change) => change.added)
    if (added.length + before.length === 0) return
    void this.#journal.syncEventually([
      ...before,
      ...added.flatMap((held) => this.#store.put(held)),
      ...changes.flatMap(({ dropped }) => dropped.flatMap((held) => this.#store.delete(held))),
    ])
    for (const listener of this.#listeners) listener(added, source)
  }
}
