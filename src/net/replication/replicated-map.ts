import { batches } from '../../base/batches.ts'
import type { Clock } from '../../base/clock.ts'
import { limits } from '../../base/limits.ts'
import { readStatement } from '../../fleet/signing.ts'
import type { Message } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { Grant } from '../../protocol/records.ts'
import type { Signed } from '../../protocol/statements.ts'
import type { Table } from '../../store/table.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Hub } from '../hub/hub.ts'
import type { Link } from '../links/link.ts'
import { type Packed, Packer } from './packer.ts'

interface Held<T> {
  serial: number
  packed: Packed
  decoded?: T
}

export interface MapKind<T> {
  purpose: 'grains' | 'mine'
  table: Table<Signed>
  decode(signed: Signed): T
  /** Whether that master is sent this minion's statement. */
  isFor(master: Grant | undefined, minion: Key): boolean
  /** The messages that say what this master has, and that carry what another lacks. */
  held(serials: [Key, number][]): Message
  shared(statements: Signed[]): Message
  /** Hears of the minions that had no statement here before, ahead of the other masters. */
  onFirst?(keys: Key[]): void
  /** Hears of each new statement, with the one before it, ahead of the other masters. */
  onNews?(news: [Key, Signed | undefined][]): void
}

/** A decoded statement takes several times the room, so a very large fleet decodes the rest at each use. */
const DECODED_MAX = 10_000

/** The latest statement of one kind by each minion, as it signed it. Masters pass them on, and drop them with the key. */
export class ReplicatedMap<T> {
  readonly #host: AgentContext
  readonly #hub: Hub
  readonly #kind: MapKind<T>
  readonly #held = new Map<Key, Held<T>>()
  readonly #packer = new Packer()
  #decodedCount = 0

  constructor(host: AgentContext, hub: Hub, kind: MapKind<T>) {
    this.#host = host
    this.#hub = hub
    this.#kind = kind
    hub.onMasterLink((link) => link.send(kind.held([...this.#held].map(([key, { serial }]) => [key, serial]))))
    host.membership.onChange((added) => {
      for (const { record } of added) {
        if (record.type === 'revocation' && !host.membership.grant(record.key)) this.forget([record.key])
      }
    })
  }

  async load(): Promise<void> {
    const { purpose, table } = this.#kind
    for await (const page of table.readPages((signed) => ({ serial: readStatement(purpose, signed).serial, signed }))) {
      for (const [key, { serial, signed }] of page) {
        if (this.#host.membership.grant(key)) this.#held.set(key, { serial, packed: this.#packer.pack(signed) })
        else this.#host.journal.writeBestEffort([table.delete(key)])
      }
    }
  }

  keys(): Key[] {
    return [...this.#held.keys()]
  }

  /** 0 for a minion that has said nothing. */
  serialOf(key: Key): number {
    return this.#held.get(key)?.serial ?? 0
  }

  signedBy(key: Key): Signed | undefined {
    const held = this.#held.get(key)
    return held && this.#packer.unpack(held.packed)
  }

  of(key: Key): T | undefined {
    const held = this.#held.get(key)
    if (!held || held.decoded) return held?.decoded
    const decoded = this.#kind.decode(this.#packer.unpack(held.packed))
    if (this.#decodedCount < DECODED_MAX) {
      held.decoded = decoded
      this.#decodedCount++
    }
    return decoded
  }

  /** Sends a master what is newer than the serials that it has. */
  catchUp(link: Link, serials: [Key, number][]): void {
    const theirs = new Map(serials)
    this.#send(
      link,
      this.keys().filter((key) => this.serialOf(key) > (theirs.get(key) ?? -1)),
    )
  }

  /** Takes those that are genuine and new. A null source is the minion itself. */
  learn(statements: Signed[], source: Link | null): void {
    const { membership, journal } = this.#host
    const { purpose, table, onFirst } = this.#kind
    const first: Key[] = []
    const replaced: [Key, Signed | undefined][] = []
    const news = statements.flatMap((signed) => {
      const known = this.#held.get(signed.by)
      if (known && Buffer.compare(known.packed.signature, signed.signature) === 0) return []
      const serial = membership.open(purpose, signed)?.serial ?? -1
      if (serial <= (known?.serial ?? -1) || !(source || this.#kind.isFor(membership.self, signed.by))) return []
      if (!known) first.push(signed.by)
      replaced.push([signed.by, this.signedBy(signed.by)])
      this.#drop(signed.by)
      this.#held.set(signed.by, { serial, packed: this.#packer.pack(signed) })
      journal.writeBestEffort([table.put(signed.by, signed)])
      return [signed.by]
    })
    onFirst?.(first)
    if (replaced.length > 0) this.#kind.onNews?.(replaced)
    this.share(news, (link) => link !== source)
  }

  share(keys: Key[], wanted: (link: Link) => boolean): void {
    if (keys.length === 0) return
    for (const link of this.#hub.router.peers.values())
      if (link.kind === 'master' && wanted(link)) this.#send(link, keys)
  }

  forget(keys: Key[]): void {
    const held = keys.filter((key) => this.#held.has(key))
    for (const key of held) this.#drop(key)
    if (held.length > 0) this.#host.journal.writeEventually(held.map((key) => this.#kind.table.delete(key)))
  }

  #drop(key: Key): void {
    const held = this.#held.get(key)
    if (held) this.#packer.release(held.packed)
    if (held?.decoded) this.#decodedCount--
    this.#held.delete(key)
  }

  /** Sent a frame at a time, since a new master may lack a whole fleet's worth. */
  #send(link: Link, keys: Key[]): void {
    const peer = this.#host.membership.grant(link.remote)
    const statements = keys.flatMap((key) => (this.#kind.isFor(peer, key) && this.signedBy(key)) || [])
    const parts = [...batches(statements, limits.frameMaxBytes / 8, ({ body }) => body.length)]
    sendPaced(this.#host.clock, link, parts, this.#kind.shared)
  }
}

/** Makes and sends a message of each part, as fast as the link takes them. */
export function sendPaced<T>(clock: Clock, link: Link, parts: T[], toMessage: (part: T) => Message): void {
  while (!link.end && link.wire.backlogBytes < limits.frameMaxBytes) {
    const part = parts.pop()
    if (part === undefined) return
    link.send(toMessage(part))
  }
  if (parts.length > 0 && !link.end) clock.after(100, () => sendPaced(clock, link, parts, toMessage))
}
