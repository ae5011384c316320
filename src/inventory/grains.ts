import { Alarm } from '../base/clock.ts'
import { governs, isFleetMaster } from '../fleet/authority.ts'
import { readStatement } from '../fleet/signing.ts'
import type { AgentContext } from '../net/agent-context.ts'
import type { Hub } from '../net/hub/hub.ts'
import type { Link } from '../net/links/link.ts'
import { StatementMap } from '../net/replication/statement-map.ts'
import type { Key } from '../protocol/names.ts'
import type { Grant } from '../protocol/records.ts'
import type { Signed } from '../protocol/statements.ts'
import { decodeValue } from '../value/codec.ts'
import { type Dict, dictOrEmpty } from '../value/value.ts'
import type { PresenceTracker } from './presence-tracker.ts'

type Services = Pick<AgentContext, 'clock' | 'journal' | 'links' | 'log' | 'membership' | 'tables'>

const ASK_AGAIN_MS = 5000

/** Minions whose grains have changed, each with its previous encoded grains. */
type News = [Key, Uint8Array | null][]

/** Every minion's grains, as it signed them. They come from the minion, or from a master that heard them first. */
export class Grains {
  /** Whether a minion's grains go to the masters of this other site too. */
  isPublic: (minion: Key, site: string) => boolean = () => false
  readonly #host: Services
  readonly #hub: Hub
  readonly #presenceTracker: PresenceTracker
  readonly #map: StatementMap<Dict>
  readonly #wanted = new Set<Key>()
  readonly #askAgain: Alarm
  readonly #listeners: ((news: News) => void)[] = []

  constructor(host: Services, hub: Hub, presenceTracker: PresenceTracker) {
    this.#host = host
    this.#hub = hub
    this.#presenceTracker = presenceTracker
    this.#map = new StatementMap(host, hub, {
      purpose: 'grains',
      table: host.tables.grains,
      decode: decodeGrains,
      isFor: (master, key) =>
        governs(master, host.membership.grant(key)?.site ?? null) || this.isPublic(key, master.site),
      held: (serials) => ({ type: 'grains-held', serials }),
      shared: (entries) => ({ type: 'grains-shared', grains: entries.map(([, signed]) => signed) }),
      onNews: (replaced) => {
        const news: News = replaced.map(([key, before]) => [
          key,
          before ? readStatement('grains', before).grains : null,
        ])
        for (const listener of this.#listeners) listener(news)
      },
    })
    this.#askAgain = new Alarm(host.clock, () => this.#ask([...this.#wanted]))
    presenceTracker.onMoved((keys) => this.#ask([...keys]))
    hub.router.on('grains', ({ signed }) => this.#map.learn([signed], null))
    host.links.on('grains-held', ({ serials }, link) => this.#map.catchUp(link, serials))
    host.links.on('grains-shared', ({ grains }, link) => this.#map.learn(grains, link))
  }

  load(): Promise<void> {
    return this.#map.load()
  }

  onNews(listener: (news: News) => void): void {
    this.#listeners.push(listener)
  }

  keys(): Key[] {
    return this.#map.keys()
  }

  /** A minion's grains, as it encoded them. */
  bytesOf(key: Key): Uint8Array | undefined {
    const signed = this.#map.get(key)
    return signed && readStatement('grains', signed).grains
  }

  /** A minion's `id` and `site` are those of its grant, whatever it claims. */
  of({ key, id, site }: Grant): Dict {
    return (this.#map.of(key) ?? new Map()).set('id', id).set('site', site)
  }

  /** Sends site masters, or only one, the grains that have just become public. */
  publish(keys: Key[], only?: Link): void {
    this.#map.share(keys, (link) => link === (only ?? link) && !isFleetMaster(this.#host.membership.grant(link.remote)))
  }

  forget(keys: Key[]): void {
    this.#map.forget(keys)
  }

  #ask(keys: Key[]): void {
    for (const key of keys) {
      const link = this.#presenceTracker.presence.links(key).at(-1)
      this.#wanted.delete(key)
      if (!link || link.grainsSerial <= this.#map.versionOf(key)) continue
      this.#wanted.add(key)
      this.#hub.router.send(link.node, { type: 'grains-wanted', master: this.#host.membership.key }, [key])
      this.#askAgain.after(ASK_AGAIN_MS)
    }
  }
}

/** Grains that are no dict count as empty, so that one minion cannot break targeting for the others. */
function decodeGrains(signed: Signed): Dict {
  try {
    const grains = decodeValue(readStatement('grains', signed).grains)
    return dictOrEmpty(grains)
  } catch {
    return new Map()
  }
}
