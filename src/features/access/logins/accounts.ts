// This master's users, sessions and tokens. They are read from the disk once, and then served from memory.
import { createHash, randomBytes } from 'node:crypto'
import { type Clock, every } from '../../../base/clock.ts'
import { MusterError, messageOf } from '../../../base/errors.ts'
import { limits } from '../../../base/limits.ts'
import type { Credential, User } from '../../../protocol/accounts.ts'
import type { Write } from '../../../store/disk.ts'
import type { Journal } from '../../../store/journal.ts'
import type { Tables } from '../../../store/tables.ts'

interface Store {
  tables: Pick<Tables, 'users' | 'credentials'>
  journal: Pick<Journal, 'commit' | 'writeEventually'>
  clock: Clock
  revocations: Revocations
}

/** The roster's record of deleted users and tokens. Other hosts hold it too, so restoring a backup revives none. */
export interface Revocations {
  has(name: string): boolean
  add(names: string[]): void
  onAdded(listener: () => void): void
}

/** Expiry is checked at each use. The sweep frees memory, and ends the streams of expired credentials. */
const SWEEP_EVERY_MS = 10_000

/** A secret is random, so a fast hash is as good as a slow one. */
export function hashOf(secret: string): string {
  return createHash('sha256').update(secret).digest('hex')
}

function editionOf(name: string, { addedAtMs, edition = '' }: User): string {
  return `user ${addedAtMs} ${edition} ${name}`
}

export class Accounts {
  readonly #store: Store
  readonly #users: Map<string, User>
  /** Sessions and tokens by the hash of their secret, oldest first. */
  readonly #credentials: Map<string, Credential>
  readonly #watchers = new Set<{ hash: string; ended(): void }>()

  static async open(store: Store): Promise<Accounts> {
    const credentials = [...(await store.tables.credentials.all())].sort(([, a], [, b]) => a.madeAtMs - b.madeAtMs)
    return new Accounts(store, await store.tables.users.all(), new Map(credentials))
  }

  private constructor(store: Store, users: Map<string, User>, credentials: Map<string, Credential>) {
    this.#store = store
    this.#users = users
    this.#credentials = credentials
    every(store.clock, SWEEP_EVERY_MS, () => this.#drop(this.#hashes((credential) => this.#isExpired(credential))))
    store.revocations.onAdded(() => this.#dropRevoked())
    this.#dropRevoked()
  }

  get users(): ReadonlyMap<string, User> {
    return this.#users
  }

  /** The sessions and tokens that have not expired, each with its hash. */
  credentials(): [string, Credential][] {
    return [...this.#credentials].filter(([, credential]) => !this.#isExpired(credential))
  }

  find(hash: string): Credential | undefined {
    const credential = this.#credentials.get(hash)
    return credential && !this.#isExpired(credential) ? credential : undefined
  }

  /** Adds or replaces a user. Sessions that the old password opened end, and tokens stay. */
  async put(name: string, user: User): Promise<void> {
    const next = { ...user, edition: randomBytes(9).toString('base64url') }
    await this.#commit([this.#store.tables.users.put(name, next)])
    const old = this.#users.get(name)
    this.#users.set(name, next)
    if (old) this.#store.revocations.add([editionOf(name, old)])
    await this.end(
      (credential) => credential.user === name && credential.kind === 'session' && credential.groups === null,
    )
  }

  /** Resolves to the number of sessions and tokens that ended with the user. */
  async delete(name: string): Promise<number> {
    const theirs = (credential: Credential): boolean => credential.user === name
    const hashes = this.#hashes(theirs)
    await this.#commit([this.#store.tables.users.delete(name), ...this.#deletions(hashes)])
    const old = this.#users.get(name)
    this.#users.delete(name)
    if (old) this.#store.revocations.add([editionOf(name, old)])
    // A login may have opened a new session during the write.
    this.#drop(this.#hashes(theirs))
    return hashes.length
  }

  /** Stores a session or token under the hash of a new secret, and resolves to that secret. */
  async issue(credential: Credential): Promise<string> {
    const secret = randomBytes(20).toString('hex')
    const hash = hashOf(secret)
    if (credential.kind === 'session') this.#makeRoom(credential.user)
    this.#credentials.set(hash, credential)
    const write = this.#store.tables.credentials.put(hash, credential)
    // A full disk must not keep operators out, so a session counts from now, stored or not.
    if (credential.kind === 'session') this.#store.journal.writeEventually([write])
    else await this.#commit([write], () => this.#credentials.delete(hash))
    return secret
  }

  /** Ends the chosen credentials at once, even if the disk then fails. Resolves to their number. */
  async end(chosen: (credential: Credential, hash: string) => boolean): Promise<number> {
    const hashes = this.#hashes(chosen)
    const tokens = hashes.filter((hash) => this.#credentials.get(hash)?.kind === 'token')
    this.#drop(hashes)
    this.#store.revocations.add(tokens)
    await this.#commit([])
    return hashes.length
  }

  /** Calls `ended` when the credential ends. Returns a function that stops watching. */
  watch(hash: string, ended: () => void): () => void {
    const watcher = { hash, ended }
    this.#watchers.add(watcher)
    return () => this.#watchers.delete(watcher)
  }

  /** Ends every session and token. */
  endAll(): void {
    this.#drop([...this.#credentials.keys()])
  }

  #dropRevoked(): void {
    const { revocations, journal, tables } = this.#store
    const names = [...this.#users].flatMap(([name, user]) => (revocations.has(editionOf(name, user)) ? name : []))
    for (const name of names) this.#users.delete(name)
    if (names.length > 0) journal.writeEventually(names.map((name) => tables.users.delete(name)))
    this.#drop(
      this.#hashes(({ kind, user }, hash) => names.includes(user) || (kind === 'token' && revocations.has(hash))),
    )
  }

  #makeRoom(user: string): void {
    const own = this.#hashes((credential) => credential.kind === 'session' && credential.user === user)
    if (own.length >= limits.sessionsPerUser) this.#drop(own.slice(0, 1))
    else if (this.#credentials.size >= limits.sessionsMax)
      this.#drop(this.#hashes(({ kind }) => kind === 'session').slice(0, 1))
  }

  #drop(hashes: string[]): void {
    if (hashes.length === 0) return
    for (const hash of hashes) this.#credentials.delete(hash)
    this.#store.journal.writeEventually(this.#deletions(hashes))
    for (const { hash, ended } of this.#watchers) if (!this.#credentials.has(hash)) ended()
  }

  #deletions(hashes: string[]): Write[] {
    return hashes.map((hash) => this.#store.tables.credentials.delete(hash))
  }

  #hashes(chosen: (credential: Credential, hash: string) => boolean): string[] {
    return [...this.#credentials].flatMap(([hash, credential]) => (chosen(credential, hash) ? [hash] : []))
  }

  #isExpired({ expiresAtMs }: Credential): boolean {
    return expiresAtMs !== null && this.#store.clock.wall() >= expiresAtMs
  }

  async #commit(writes: Write[], undo?: () => void): Promise<void> {
    try {
      await this.#store.journal.commit(writes, true)
    } catch (error) {
      undo?.()
      throw new MusterError(
        'failed',
        `this master cannot write to its disk (${messageOf(error)}). Free some room, and try again.`,
      )
    }
  }
}
