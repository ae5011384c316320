import { Alarm } from '../base/clock.ts'
import { governs, isFleetMaster } from '../fleet/authority.ts'
import { readStatement } from '../fleet/signing.ts'
import type { Host } from '../net/agent-context.ts'
import type { Hub } from '../net/hub/hub.ts'
import type { Link } from '../net/links/link.ts'
import { Shelf } from '../net/replication/replicated-map.ts'
import type { Key } from '../protocol/names.ts'
import type { Grant } from '../protocol/records.ts'
import type { Signed } from '../protocol/statements.ts'
import { decodeValue } from '../value/codec.ts'
import { type Dict, isDict } from '../value/value.ts'
import type { Census } from './presence-tracker.ts'

const ASK_AGAIN_MS = 5000

/** Minions whose grains are new, each with the encoded ones before them. */
type News = [Key, Uint8Array | null][]

/** Every minion's grains, as it signed them. They come from the minion, or from a master that heard them first. */
export class Grains {
  /** Whether a minion's grains go to the masters of this other site too. */
  isPublic: (minion: Key, site: string) => boolean = () => false
  readonly #host: Host
  readonly #hub: Hub
  readonly #census: Census
  readonly #shelf: Shelf<Dict>
  readonly #wanted = new Set<Key>()
  readonly #askAgain: Alarm
  readonly #listeners: ((news: News) => void)[] = []

  constructor(host: Host, hub: Hub, census: Census) {
    this.#host = host
    this.#hub = hub
    this.#census = census
    this.#shelf = new Shelf(host, hub, {
      purpose: 'grains',
      table: host.tables.grains,
      decode: decodeGrains,
      isFor: (master, key) =>
        governs(master, host.membership.grant(key)?.site ?? null) ||
        (master !== undefined && this.isPublic(key, master.site)),
      held: (serials) => ({ type: 'grains-held', serials }),
      shared: (grains) => ({ type: 'grains-shared', grains }),
      onNews: (replaced) => {
        const news: News = replaced.map(([key, before]) => [
          key,
          before ? readStatement('grains', before).grains : null,
        ])
        for (const listener of this.#listeners) listener(news)
      },
    })
    this.#askAgain = new Alarm(host.clock, () => this.#ask([...this.#wanted]))
    census.onMoved((keys) => this.#ask([...keys]))
    hub.router.on('grains', ({ signed }) => this.#shelf.learn([signed], null))
    host.links.on('grains-held', ({ serials }, link) => this.#shelf.catchUp(link, serials))
    host.links.on('grains-shared', ({ grains }, link) => this.#shelf.learn(grains, link))
  }

  load(): Promise<void> {
    return this.#shelf.load()
  }

  onNews(listener: (news: News) => void): void {
    this.#listeners.push(listener)
  }

  keys(): Key[] {
    return this.#shelf.keys()
  }

  /** As the minion encoded them. */
  bytesOf(key: Key): Uint8Array | undefined {
    const signed = this.#shelf.signedBy(key)
    return signed && readStatement('grains', signed).grains
  }

  /** A minion's `id` and `site` are those of its grant, whatever it claims. */
  of({ key, id, site }: Grant): Dict {
    return (this.#shelf.of(key) ?? new Map()).set('id', id).set('site', site)
  }

  /** Sends site masters, or only one, the grains that have just become public. */
  publish(keys: Key[], only?: Link): void {
    this.#shelf.share(
      keys,
      (link) => link === (only ?? link) && !isFleetMaster(this.#host.membership.grant(link.remote)),
    )
  }

  forget(keys: Key[]): void {
    this.#shelf.forget(keys)
  }

  #ask(keys: Key[]): void {
    for (const key of keys) {
      const link = this.#census.presence.links(key).at(-1)
      this.#wanted.delete(key)
      if (!link || link.grainsSerial <= this.#shelf.serialOf(key)) continue
      this.#wanted.add(key)
      this.#hub.router.send(link.node, { type: 'grains-wanted', master: this.#host.membership.key }, [key])
      this.#askAgain.after(ASK_AGAIN_MS)
    }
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
