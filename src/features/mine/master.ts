import { governs } from '../../fleet/authority.ts'
import { readStatement } from '../../fleet/signing.ts'
import type { Part } from '../../functions/parts.ts'
import type { Grains } from '../../inventory/grains.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { LazyCandidate } from '../../jobs/master/selection.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Hub } from '../../net/hub/hub.ts'
import { StatementMap } from '../../net/replication/statement-map.ts'
import { ALL_PERMISSIONS } from '../../protocol/control/caller.ts'
import type { Key } from '../../protocol/names.ts'
import type { Grant } from '../../protocol/records.ts'
import type { MineEntry } from '../../protocol/statements.ts'
import { MineExtracts } from './extracts.ts'
import type { MineRequest } from './protocol.ts'
import { type Finding, queryMine } from './query.ts'

type Services = Pick<
  AgentContext,
  'clock' | 'disk' | 'journal' | 'links' | 'log' | 'membership' | 'settings' | 'tables'
>

/**
 * The fleet's mine, or on a site master what its site may read of it. A minion's grains go with its entries, since
 * targets read them.
 */
export class Mine {
  readonly #host: Services
  readonly #grains: Grains
  readonly #map: StatementMap<MineEntry[]>
  readonly #extracts: MineExtracts

  constructor(host: Services, hub: Hub, grains: Grains) {
    this.#host = host
    this.#grains = grains
    const map: StatementMap<MineEntry[]> = new StatementMap(host, hub, {
      purpose: 'mine',
      table: host.tables.mine,
      decode: (signed) => readStatement('mine', signed).entries,
      isFor: (master, key) => this.#mayHaveWhole(master, key),
      held: (serials) => {
        const extracts = this.#extracts.stamps()
        return { type: 'mine-held', serials, ...(extracts && { extracts }) }
      },
      shared: (entries) => ({ type: 'mine-shared', mines: entries.map(([, signed]) => signed) }),
      onNews: (news) => {
        grains.publish(news.flatMap(([key, before]) => (before ? [] : key)))
        this.#extracts.share(news.map(([key]) => key))
      },
    })
    this.#map = map
    const extracts = new MineExtracts(host, hub, grains, map)
    this.#extracts = extracts
    grains.isPublic = (key, site) => extracts.extractFor(site, key).entries.length > 0
    host.links.on('mine-held', ({ serials, extracts: stamps }, link) => {
      if (stamps) extracts.supply(link, stamps)
      void map.catchUp(link, serials)
    })
    host.links.on('mine-shared', ({ mines }, link) => {
      extracts.cutDown(mines.filter(({ by }) => extracts.isForeign(by)))
      map.learn(
        mines.filter(({ by }) => !extracts.isForeign(by)),
        link,
      )
    })
    hub.router.on('mine', ({ signed }, sender) => {
      if (signed && !extracts.isForeign(signed.by)) map.learn([signed], null)
      const serial = map.versionOf(sender.minion ?? '')
      hub.router.reply(sender, { type: 'mine-serial', master: host.membership.key, serial })
    })
  }

  async load(): Promise<void> {
    await this.#map.load()
    await this.#extracts.load()
  }

  /** A site master that takes no extracts from here is sent another site's mine only if its site may read all of it. */
  #mayHaveWhole(master: Grant, key: Key): boolean {
    if (governs(master, this.#host.membership.grant(key)?.site ?? null)) return true
    if (this.#extracts.isTaker(master.key)) return false
    return this.#extracts.extractFor(master.site, key).entries.length === this.#map.of(key)?.length
  }

  /** The matching entries that `allow_tgt` lets the reader see. As in Salt, the default reader is this master. */
  find({ target, names }: MineRequest, reader = this.#host.membership.self, permissions = ALL_PERMISSIONS): Finding[] {
    const { membership, settings } = this.#host
    if (!reader) return []
    const holders = [...this.#map.keys(), ...this.#extracts.keys()].flatMap((key) => {
      const grant = membership.grant(key)
      if (!grant || membership.roster.holder(grant.id)?.key !== key) return []
      if (permissions.within([grant.id]).length === 0) return []
      return [
        {
          minion: new LazyCandidate(grant, this.#grains),
          entries: this.#map.of(key) ?? this.#extracts.entriesOf(key) ?? [],
        },
      ]
    })
    const { nodegroups } = settings
    return queryMine({ target, names, reader: new LazyCandidate(reader, this.#grains), nodegroups }, holders)
  }
}

export const open = (master: MasterContext): Part[] => [new Mine(master, master.hub, master.grains)]
