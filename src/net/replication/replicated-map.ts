import { batches } from '../../base/batches.ts'
import { sleep } from '../../base/clock.ts'
import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Message } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { Grant } from '../../protocol/records.ts'
import type { Write } from '../../store/disk.ts'
import type { Table } from '../../store/table.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Hub } from '../hub/hub.ts'
import type { Link } from '../links/link.ts'

interface Memory<V> {
  get(key: Key): V | undefined
  set(key: Key, value: V): void
  delete(key: Key): void
}

export interface MapKind<V> {
  table: Table<V>
  write(writes: Write[]): Promise<void> | void
  /** Once `write` has resolved, only the versions stay in memory. */
  onDiskOnly?: boolean
  /** Where the values are kept, if not in a plain `Map`. */
  memory?: Memory<V>
  versionOf(value: V): number
  bytesOf(value: V): number
  /** Whether that master is sent this host's value. */
  isFor(master: Grant, key: Key): boolean
  /** For masters that may have only a part of each value: what this one is sent in place of the whole. */
  partsFor?(link: Link, keys: Key[]): [Key, V][]
  /** Tells a new link the versions that are here, which it answers with `catchUp`. Without it, that link is sent all. */
  held?(versions: [Key, number][], link: Link): Message
  shared(entries: [Key, V][]): Message
  /** Hears of each new value, with the one before it, ahead of the other masters. */
  onNews?(news: [Key, V | undefined][]): void
  onForget?(key: Key): void
}

export type MapServices = Pick<AgentContext, 'clock' | 'journal' | 'log' | 'membership'>
export type MasterLinks = Pick<Hub, 'onMasterLink' | 'router'>

/** A new master lacks a whole fleet's worth of values, which may have to be read from the disk. */
const READ_AT_ONCE = 8
const ROOM_WAIT_MS = 100

/** A value for each host, of which the highest version wins. Masters pass them on, and drop them with the host's key. */
export class ReplicatedMap<V> {
  readonly #host: MapServices
  readonly #hub: MasterLinks
  readonly #kind: MapKind<V>
  readonly #versions = new Map<Key, number>()
  readonly #values: Memory<V>

  constructor(host: MapServices, hub: MasterLinks, kind: MapKind<V>) {
    this.#host = host
    this.#hub = hub
    this.#kind = kind
    this.#values = kind.memory ?? new Map()
    hub.onMasterLink((link) => (kind.held ? link.send(kind.held([...this.#versions], link)) : this.catchUp(link, [])))
    host.membership.onChange((added) => {
      const revoked = added.flatMap(({ record }) => (record.type === 'revocation' ? record.key : []))
      this.forget(revoked.filter((key) => !host.membership.grant(key)))
    })
  }

  async load(): Promise<void> {
    const { table, versionOf, onDiskOnly } = this.#kind
    for await (const page of table.readPages((value) => ({ value, version: versionOf(value) }))) {
      for (const [key, { value, version }] of page) {
        this.#versions.set(key, version)
        if (!onDiskOnly) this.#values.set(key, value)
      }
    }
    this.forget(this.keys().filter((key) => !this.#host.membership.grant(key)))
  }

  keys(): Key[] {
    return [...this.#versions.keys()]
  }

  /** 0 for a host that has no value. */
  versionOf(key: Key): number {
    return this.#versions.get(key) ?? 0
  }

  /** For a map that is kept in memory. */
  get(key: Key): V | undefined {
    return this.#values.get(key)
  }

  async read(key: Key): Promise<V | undefined> {
    return this.get(key) ?? (this.#versions.has(key) ? this.#kind.table.get(key) : undefined)
  }

  /** Takes the values that are newer, at once, and passes them on. Resolves when the kind's `write` does. */
  async merge(entries: [Key, V][], source: Link | null, winsTies = false): Promise<void> {
    const { table, versionOf, onDiskOnly } = this.#kind
    const news: [Key, V | undefined][] = []
    const writes = entries.flatMap(([key, value]) => {
      const [version, known = -1] = [versionOf(value), this.#versions.get(key)]
      if (version < known || (version === known && !winsTies)) return []
      news.push([key, this.get(key)])
      this.#versions.set(key, version)
      this.#values.set(key, value)
      return table.put(key, value)
    })
    if (news.length === 0) return
    const written = this.#kind.write(writes)
    const keys = news.map(([key]) => key)
    this.#kind.onNews?.(news)
    this.share(keys, (link) => link !== source)
    await written
    if (onDiskOnly) for (const [key, value] of entries) if (this.get(key) === value) this.#values.delete(key)
  }

  forget(keys: Key[]): void {
    for (const key of keys) {
      this.#values.delete(key)
      this.#kind.onForget?.(key)
      if (this.#versions.delete(key)) this.#host.journal.writeEventually([this.#kind.table.delete(key)])
    }
  }

  share(keys: Key[], wanted: (link: Link) => boolean = () => true): void {
    if (keys.length === 0) return
    for (const link of this.#hub.router.peers.values()) {
      const allowed = link.kind === 'master' && wanted(link) ? this.#allowed(link, keys) : []
      if (allowed.length > 0) void this.#send(link, allowed)
    }
  }

  /** Sends a master what is newer than the versions that it has. */
  async catchUp(link: Link, versions: [Key, number][]): Promise<void> {
    const theirs = new Map(versions)
    const newer = this.keys().filter((key) => this.versionOf(key) > (theirs.get(key) ?? -1))
    try {
      for (const some of batches(newer, READ_AT_ONCE)) {
        const keys = link.end ? [] : this.#allowed(link, some)
        await this.#send(link, keys, await Promise.all(keys.map((key) => this.read(key))))
      }
    } catch (error) {
      this.#host.log.warn({ cause: messageOf(error) }, 'cannot send another master what it lacks')
    }
  }

  #allowed(link: Link, keys: Key[]): Key[] {
    const peer = this.#host.membership.grant(link.remote)
    return peer ? keys.filter((key) => this.#kind.isFor(peer, key)) : []
  }

  /** As fast as the link takes them. While it has room, they are sent before this returns. */
  async #send(link: Link, keys: Key[], values = keys.map((key) => this.get(key))): Promise<void> {
    const entries =
      this.#kind.partsFor?.(link, keys) ??
      keys.flatMap((key, at): [Key, V][] => (values[at] ? [[key, values[at]]] : []))
    for (const some of batches(entries, limits.frameMaxBytes / 8, ([, value]) => 200 + this.#kind.bytesOf(value))) {
      while (!link.end && link.wire.backlogBytes >= limits.frameMaxBytes) await sleep(this.#host.clock, ROOM_WAIT_MS)
      link.send(this.#kind.shared(some))
    }
  }
}
