import { batches } from '../../core/batches.ts'
import { Alarm } from '../../core/clock.ts'
import { decodeValue } from '../../core/codec.ts'
import { limits } from '../../core/limits.ts'
import type { Key } from '../../core/names.ts'
import type { Grant } from '../../core/records.ts'
import type { Signed } from '../../core/statements.ts'
import { type Dict, isDict } from '../../core/value.ts'
import { governs } from '../../fleet/authority.ts'
import { readStatement } from '../../fleet/signing.ts'
import type { Host } from '../host.ts'
import type { Hub } from '../hub/hub.ts'
import type { Link } from '../links/link.ts'
import type { Census } from './census.ts'

interface Held {
  serial: number
  signed: Signed
  decoded?: Dict
}

/** Decoded grains take several times the room, so a very large fleet decodes the rest at each use. */
const DECODED_MAX = 10_000
const ASK_AGAIN_MS = 5000

/** Every minion's grains, as it signed them. They come from the minion, or from a master that heard them first. */
export class Grains {
  readonly #host: Host
  readonly #hub: Hub
  readonly #census: Census
  readonly #held = new Map<Key, Held>()
  readonly #wanted = new Set<Key>()
  readonly #askAgain: Alarm
  #decodedCount = 0

  constructor(host: Host, hub: Hub, census: Census) {
    this.#host = host
    this.#hub = hub
    this.#census = census
    this.#askAgain = new Alarm(host.clock, () => this.#ask([...this.#wanted]))
    census.onMoved((keys) => this.#ask([...keys]))
    hub.router.on('grains', ({ signed }) => this.#share(this.#learn([signed]), null))
    hub.onMasterLink((link) => {
      link.send({
        type: 'grains-held',
        serials: this.#visibleTo(link, [...this.#held]).map(([key, { serial }]) => [key, serial]),
      })
    })
    host.links.on('grains-held', ({ serials }, link) => {
      const theirs = new Map(serials)
      this.#send(
        link,
        [...this.#held].filter(([key, { serial }]) => serial > (theirs.get(key) ?? -1)),
      )
    })
    host.links.on('grains-shared', ({ grains }, link) => this.#share(this.#learn(grains), link))
    host.membership.onChange((added) => {
      for (const { record } of added) {
        if (record.type !== 'revocation' || host.membership.grant(record.key)) continue
        this.#drop(record.key)
        host.journal.note([host.tables.grains.delete(record.key)])
      }
    })
  }

  async load(): Promise<void> {
    for await (const [key, signed] of this.#host.tables.grains.entries()) {
      this.#held.set(key, { serial: readStatement('grains', signed).serial, signed })
    }
  }

  /** A minion's `id` and `site` are those of its grant, whatever it claims. */
  of({ key, id, site }: Grant): Dict {
    const held = this.#held.get(key)
    const grains = held?.decoded ?? (held ? decodeGrains(held.signed) : new Map())
    if (held && !held.decoded && this.#decodedCount < DECODED_MAX) {
      held.decoded = grains
      this.#decodedCount++
    }
    return grains.set('id', id).set('site', site)
  }

  #ask(keys: Key[]): void {
    for (const key of keys) {
      const link = this.#census.presence.links(key).at(-1)
      this.#wanted.delete(key)
      if (!link || link.grainsSerial <= (this.#held.get(key)?.serial ?? 0)) continue
      this.#wanted.add(key)
      this.#hub.router.send(link.node, { type: 'grains-wanted', master: this.#host.membership.key }, [key])
      this.#askAgain.after(ASK_AGAIN_MS)
    }
  }

  #learn(statements: Signed[]): [Key, Held][] {
    const { membership, journal, tables } = this.#host
    return statements.flatMap((signed) => {
      const known = this.#held.get(signed.by)
      if (known && Buffer.compare(known.signed.signature, signed.signature) === 0) return []
      const serial = membership.open('grains', signed)?.serial ?? -1
      if (serial <= (known?.serial ?? -1) || !governs(membership.self, membership.grant(signed.by)?.site ?? null))
        return []
      const held = { serial, signed }
      this.#drop(signed.by)
      this.#held.set(signed.by, held)
      journal.note([tables.grains.put(signed.by, signed)])
      return [[signed.by, held]]
    })
  }

  #drop(key: Key): void {
    if (this.#held.get(key)?.decoded) this.#decodedCount--
    this.#held.delete(key)
  }

  #share(news: [Key, Held][], source: Link | null): void {
    if (news.length === 0) return
    for (const link of this.#hub.router.peers.values())
      if (link.kind === 'master' && link !== source) this.#send(link, news)
  }

  /** Sent a frame at a time, since a new master may lack a whole fleet's worth. */
  #send(link: Link, entries: [Key, Held][]): void {
    const grains = this.#visibleTo(link, entries).map(([, { signed }]) => signed)
    const parts = [...batches(grains, limits.frameMaxBytes / 8, ({ body }) => body.length)]
    const sendSome = (): void => {
      while (parts.length > 0 && !link.end && link.wire.backlogBytes < limits.frameMaxBytes) {
        link.send({ type: 'grains-shared', grains: parts.pop() ?? [] })
      }
      if (parts.length > 0 && !link.end) this.#host.clock.after(100, sendSome)
    }
    sendSome()
  }

  #visibleTo(link: Link, entries: [Key, Held][]): [Key, Held][] {
    const { membership } = this.#host
    const peer = membership.grant(link.remote)
    return entries.filter(([key]) => governs(peer, membership.grant(key)?.site ?? null))
  }
}

/** A minion that sends what is no dict has no grains, and harms no one else's match. */
function decodeGrains(signed: Signed): Dict {
  try {
    const grains = decodeValue(readStatement('grains', signed).grains)
    return isDict(grains) ? grains : new Map()
  } catch {
    return new Map()
  }
}
