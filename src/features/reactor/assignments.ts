import { isFleetMaster, scopeOf } from '../../fleet/authority.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Hub } from '../../net/hub/hub.ts'
import type { Link } from '../../net/links/link.ts'
import type { Duties } from '../../protocol/events.ts'
import type { Key } from '../../protocol/names.ts'
import { encode } from '../../value/codec.ts'
import type { Candidate } from './duties.ts'

/** Every master's reactor rules and presence setting. It is kept on the disk, so that it holds while a master is away. */
export class ReactorAssignments {
  readonly #host: AgentContext
  readonly #hub: Hub
  readonly #changed: () => void
  readonly #links = new Set<Link>()
  #duties = new Map<Key, Duties>()

  constructor(host: AgentContext, hub: Hub, changed: () => void) {
    this.#host = host
    this.#hub = hub
    this.#changed = changed
    hub.onMasterLink((link) => {
      this.#links.add(link)
      link.onEnd(() => this.#links.delete(link))
      this.#tell(link, [...this.#duties.values()])
    })
    host.links.on('duties', ({ duties }, link) => this.#learn(duties, link))
  }

  async load(): Promise<void> {
    this.#duties = await this.#host.tables.events.duties.all()
    this.#noteOwn()
  }

  /** Makes a change to this master's own rules known. */
  declare(): void {
    const news = this.#noteOwn()
    for (const link of this.#links) this.#tell(link, news)
    this.#changed()
  }

  #noteOwn(): Duties[] {
    const { settings, membership, clock } = this.#host
    const master = membership.key
    const before = this.#duties.get(master) ?? { master, serial: 0, rules: [], presence: false }
    const now = { ...before, rules: settings.reactor, presence: settings.presenceEveryMs !== null }
    if (Buffer.compare(encode(before), encode(now)) === 0) return []
    const news = [{ ...now, serial: Math.max(before.serial + 1, Math.floor(clock.wall())) }]
    this.#keep(news)
    return news
  }

  /** The masters that have a duty, and hold their grants. */
  candidates(): Candidate[] {
    const { membership } = this.#host
    return [...this.#duties.values()].flatMap(({ master: key, rules, presence }) => {
      const grant = membership.grant(key)
      const inReach = key === membership.key || this.#hub.router.routes.has(key)
      return grant?.master ? [{ key, scope: scopeOf(grant), inReach, rules, presence }] : []
    })
  }

  /** A site master speaks only for itself. */
  #learn(offered: Duties[], source: Link): void {
    const { membership } = this.#host
    const isTrusted = isFleetMaster(membership.grant(source.remote))
    const news = offered.filter(
      ({ master, serial }) =>
        master !== membership.key &&
        (isTrusted || master === source.remote) &&
        serial > (this.#duties.get(master)?.serial ?? 0),
    )
    if (news.length === 0) return
    this.#keep(news)
    for (const link of this.#links) if (link !== source) this.#tell(link, news)
    this.#changed()
  }

  #keep(duties: Duties[]): void {
    const { journal, tables } = this.#host
    for (const each of duties) this.#duties.set(each.master, each)
    journal.writeEventually(duties.map((each) => tables.events.duties.put(each.master, each)))
  }

  #tell(link: Link, duties: Duties[]): void {
    if (duties.length > 0) link.send({ type: 'duties', duties })
  }
}
