import { isFleetMaster, scopeOf } from '../../fleet/authority.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import { type MapServices, type MasterLinks, ReplicatedMap } from '../../net/replication/replicated-map.ts'
import type { AdvertisedRules } from '../../protocol/events.ts'
import type { Key } from '../../protocol/names.ts'
import { encode } from '../../value/codec.ts'
import type { MasterCandidate } from './election.ts'
import { reactorOptions } from './options.ts'

type Services = MapServices & Pick<AgentContext, 'links' | 'settings' | 'tables'>

/** Every master's reactor rules and presence setting. It is kept on the disk, so that it holds while a master is away. */
export class ReactorAssignments {
  readonly #host: Services
  readonly #hub: MasterLinks
  readonly #changed: () => void
  readonly #map: ReplicatedMap<AdvertisedRules>

  constructor(host: Services, hub: MasterLinks, changed: () => void) {
    const { membership, journal, links, tables } = host
    this.#host = host
    this.#hub = hub
    this.#changed = changed
    this.#map = new ReplicatedMap(host, hub, {
      table: tables.events.duties,
      write: (writes) => journal.writeEventually(writes),
      versionOf: ({ serial }) => serial,
      bytesOf: (duties) => encode(duties).length,
      isFor: () => true,
      shared: (entries) => ({ type: 'duties', duties: entries.map(([, duties]) => duties) }),
    })
    links.on('duties', ({ duties }, link) => {
      // A site master is trusted only about its own rules.
      const isTrusted = isFleetMaster(membership.grant(link.remote))
      const believed = duties.filter(({ master }) => master !== membership.key && (isTrusted || master === link.remote))
      const entries = believed.map((each): [Key, AdvertisedRules] => [each.master, each])
      void this.#map.merge(entries, link)
      changed()
    })
  }

  async load(): Promise<void> {
    await this.#map.load()
    this.#noteOwn()
  }

  /** Publishes this master's rules to the others, if they have changed. */
  declare(): void {
    this.#noteOwn()
    this.#changed()
  }

  #noteOwn(): void {
    const { settings, membership, clock } = this.#host
    const master = membership.key
    const before = this.#map.get(master) ?? { master, serial: 0, rules: [], presence: false }
    const { rules, presenceEveryMs } = reactorOptions.of(settings)
    const now = { ...before, rules, presence: presenceEveryMs !== null }
    if (Buffer.compare(encode(before), encode(now)) === 0) return
    void this.#map.merge([[master, { ...now, serial: Math.max(before.serial + 1, Math.floor(clock.wall())) }]], null)
  }

  /** The masters that have published their rules and still hold their grants. */
  candidates(): MasterCandidate[] {
    const { membership } = this.#host
    return this.#map.keys().flatMap((key) => {
      const [grant, duties] = [membership.grant(key), this.#map.get(key)]
      if (!grant?.master || !duties) return []
      const inReach = key === membership.key || this.#hub.router.routes.has(key)
      return { key, scope: scopeOf(grant), inReach, rules: duties.rules, presence: duties.presence }
    })
  }
}
