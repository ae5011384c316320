import { governs } from '../../../fleet/authority.ts'
import type { AgentContext } from '../../../net/agent-context.ts'
import type { Link } from '../../../net/links/link.ts'
import { type MapServices, type MasterLinks, ReplicatedMap } from '../../../net/replication/replicated-map.ts'
import type { AcceptedGrains } from '../../../protocol/held-grains.ts'
import type { Key } from '../../../protocol/names.ts'
import type { Grant } from '../../../protocol/records.ts'

/** Ranks: a minion's first grains are below this, the earliest winning. Decisions are above it, the latest winning. */
const DECIDED = 2 ** 50

/** Each minion's accepted grains, on the disk of every master that governs it. Only their ranks stay in memory. */
export class AcceptedGrainsStore {
  /** Called when another master has sent a newer record of this minion. */
  onLearnt: (key: Key) => void = () => {}
  readonly #host: MapServices
  readonly #map: ReplicatedMap<AcceptedGrains>
  /** By minion: the link on which its record is about to come. */
  readonly #awaited = new Map<Key, Link>()

  constructor(host: MapServices & Pick<AgentContext, 'links' | 'tables'>, hub: MasterLinks) {
    const { membership, journal, links, tables } = host
    /** Whether this master and that one both govern the minion. */
    const isFor = (master: Grant | undefined, key: Key): boolean => {
      const site = membership.grant(key)?.site
      return site !== undefined && governs(membership.self, site) && governs(master, site)
    }
    const sharedWith = <T>(link: Link, entries: [Key, T][]) =>
      entries.filter(([key]) => isFor(membership.grant(link.remote), key))
    this.#host = host
    this.#map = new ReplicatedMap(host, hub, {
      table: tables.acceptedGrains,
      write: (writes) => journal.syncEventually(writes),
      onDiskOnly: true,
      versionOf: ({ rank }) => rank,
      bytesOf: ({ grains }) => grains.length,
      isFor,
      held: (ranks, link) => ({ type: 'accepted-held', ranks: sharedWith(link, ranks) }),
      shared: (records) => ({ type: 'accepted-shared', records }),
      onNews: (news) => {
        for (const [key] of news) this.#awaited.delete(key)
      },
      onForget: (key) => this.#awaited.delete(key),
    })
    links.on('accepted-held', ({ ranks }, link) => {
      for (const [key] of sharedWith(link, ranks)) if (this.rankOf(key) === 0) this.#awaited.set(key, link)
      void this.#map.catchUp(link, ranks)
    })
    links.on('accepted-shared', ({ records }, link) => {
      const news = sharedWith(link, records).filter(([key, { rank }]) => rank > this.rankOf(key))
      void this.#map.merge(news, link)
      for (const [key] of news) this.onLearnt(key)
    })
  }

  load(): Promise<void> {
    return this.#map.load()
  }

  /** 0 for a minion that has no accepted grains. */
  rankOf(key: Key): number {
    return this.#map.versionOf(key)
  }

  of(key: Key): Promise<AcceptedGrains | undefined> {
    return this.#map.read(key)
  }

  /** Accepts these as the first grains of minions that have no record, here or on its way from another master. */
  begin(firsts: [Key, Uint8Array][]): void {
    const first = { rank: DECIDED - Math.floor(this.#host.clock.wall()), setAtMs: [], refused: [] }
    const news = firsts.filter(([key]) => this.rankOf(key) === 0 && this.#awaited.get(key)?.end !== null)
    const records = news.map(([key, grains]): [Key, AcceptedGrains] => [key, { ...first, grains }])
    void this.#map.merge(records, null)
  }

  /** Replaces a minion's record, with effect at once. Resolves when it is on the disk. */
  decide(key: Key, record: Omit<AcceptedGrains, 'rank'>): Promise<void> {
    const rank = Math.max(this.rankOf(key) + 1, DECIDED + Math.floor(this.#host.clock.wall()))
    return this.#map.merge([[key, { ...record, rank }]], null)
  }
}
