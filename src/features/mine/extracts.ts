import { Alarm, every } from '../../base/clock.ts'
import { messageOf } from '../../base/errors.ts'
import { governs, isFleetMaster, scopeOf } from '../../fleet/authority.ts'
import { digest } from '../../fleet/keys.ts'
import type { Grains } from '../../inventory/grains.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Hub } from '../../net/hub/hub.ts'
import type { Link } from '../../net/links/link.ts'
import { ReplicatedMap } from '../../net/replication/replicated-map.ts'
import type { StatementMap } from '../../net/replication/statement-map.ts'
import type { Key } from '../../protocol/names.ts'
import type { Signed, Statements } from '../../protocol/statements.ts'
import { mineOptions } from './options.ts'
import { MineReaders } from './readers.ts'

type Services = Pick<
  AgentContext,
  'clock' | 'disk' | 'journal' | 'links' | 'log' | 'membership' | 'settings' | 'tables'
>

type Extract = Statements['mine']

/** Hosts enrol and report their grains by the thousand, so the reviews of a site's readers are batched. */
const REVIEW_AFTER_MS = 500
const CONFIG_CHECK_MS = 5000

const stampOf = ({ serial, entries }: Extract = { serial: 0, entries: [] }): string =>
  entries.length === 0 ? '' : digest(JSON.stringify([serial, ...entries.map(({ name }) => name)]))

/**
 * A site master holds, of another site's mine, only the entries that its site may read. A minion signs its mine whole,
 * so such an extract is the word of the master that sends it: one of the whole fleet, or of the same site.
 */
export class MineExtracts {
  readonly #host: Services
  readonly #hub: Hub
  readonly #grains: Grains
  readonly #map: StatementMap<Extract['entries']>
  readonly #readers: MineReaders
  readonly #held: ReplicatedMap<Extract>
  /** The links of site masters that are sent extracts, each with the stamps of the extracts that it has. */
  readonly #takers = new Map<Link, { site: string; stamps: Map<Key, string> }>()
  readonly #unreviewed = new Set<string>()
  readonly #review: Alarm
  readonly #erase: Alarm

  constructor(host: Services, hub: Hub, grains: Grains, map: StatementMap<Extract['entries']>) {
    const { membership, clock, settings } = host
    this.#host = host
    this.#hub = hub
    this.#grains = grains
    this.#map = map
    this.#held = new ReplicatedMap(host, hub, {
      table: host.tables.mineExtracts,
      write: (writes) => host.journal.writeEventually(writes),
      versionOf: ({ serial }) => serial,
      bytesOf: ({ entries }) => entries.reduce((sum, { value }) => sum + 200 + value.length, 0),
      isFor: ({ site }, key) => membership.grant(key)?.site !== site,
      partsFor: (link, keys) => this.#changedFor(link, keys),
      shared: (extracts) => ({ type: 'mine-extracts', extracts }),
      onNews: (news) => {
        const countOf = (key: Key): number => this.entriesOf(key)?.length ?? 0
        if (news.some(([key, before]) => countOf(key) < (before?.entries.length ?? 0)))
          this.#erase.after(CONFIG_CHECK_MS)
        grains.forget(news.flatMap(([key]) => (countOf(key) === 0 ? key : [])))
      },
    })
    this.#readers = new MineReaders(host, grains)
    this.#review = new Alarm(clock, () => this.#reviewReaders())
    this.#erase = new Alarm(clock, () => void this.#compact())
    grains.onNews((news) => this.#readersChanged(news.map(([key]) => membership.grant(key)?.site)))
    membership.onChange((added) => {
      for (const { record } of added)
        if (record.type === 'grant' || record.type === 'revocation') this.#readersChanged([record.site])
    })
    let seen = { ...settings }
    every(clock, CONFIG_CHECK_MS, () => {
      if (seen.nodegroups === settings.nodegroups && mineOptions.of(seen) === mineOptions.of(settings)) return
      this.#readersChanged(membership.roster.sites())
      seen = { ...settings }
    })
    host.links.on('mine-extracts', ({ extracts }, link) => {
      if (!governs(membership.grant(link.remote), this.#scope())) return
      // Between extracts of one serial, that of a master of the whole fleet wins: it knows best what may be read.
      const yields = isFleetMaster(membership.grant(link.remote)) || !this.#isLinkedToFleet()
      for (const [key, extract] of extracts) this.#takers.get(link)?.stamps.set(key, stampOf(extract))
      this.#keep(extracts, yields)
    })
  }

  /** Call after the map has loaded. Reduces other sites' whole mines, which earlier releases stored, to extracts. */
  async load(): Promise<void> {
    await this.#held.load()
    const foreign = this.#map.keys().filter((key) => this.isForeign(key))
    this.cutDown(foreign.flatMap((key) => this.#map.get(key) ?? []))
    this.#map.forget(foreign)
    const needless = this.#grains.keys().filter((key) => this.isForeign(key) && !this.entriesOf(key)?.length)
    this.#grains.forget(needless)
    if (foreign.length + needless.length > 0) await this.#compact()
  }

  keys(): Key[] {
    return this.#held.keys()
  }

  entriesOf(key: Key): Extract['entries'] | undefined {
    return this.#held.get(key)?.entries
  }

  /** The stamps of a site master's extracts, for another master to compare. Undefined on a fleet master. */
  stamps(): [Key, string][] | undefined {
    return this.#scope() === null ? undefined : this.keys().map((key) => [key, stampOf(this.#held.get(key))])
  }

  /** Whether this is a site master, and the minion is of another site. */
  isForeign(key: Key): boolean {
    const scope = this.#scope()
    return scope !== null && this.#host.membership.grant(key)?.site !== scope
  }

  /** Reduces other sites' whole mines, which masters of earlier releases send, to what this site may read. */
  cutDown(mines: Signed[]): void {
    const site = this.#scope() ?? ''
    const news = mines.flatMap((signed): [Key, Extract][] => {
      const mine = this.#host.membership.open('mine', signed)
      if (!mine) return []
      return [[signed.by, { serial: mine.serial, entries: this.#readers.readableIn(site, mine.entries) }]]
    })
    this.#keep(news, true)
  }

  /** The part of a minion's mine that this master may give to a master of `site`. */
  extractFor(site: string, key: Key): Extract {
    const serial = this.#map.versionOf(key)
    if (this.#scope() === site) return this.#held.get(key) ?? { serial, entries: [] }
    const entries = this.#map.of(key) ?? []
    if (this.#scope() === null) return { serial, entries: this.#readers.readableIn(site, entries) }
    // A site master does not know the grains of another site's readers.
    const isOpen = mineOptions.of(this.#host.settings).readers === null
    return { serial, entries: entries.filter(({ allow }) => isOpen && allow === null) }
  }

  isTaker(master: Key): boolean {
    return [...this.#takers.keys()].some((link) => link.remote === master)
  }

  /** Begins to keep a site master's extracts current, if this master governs its site. */
  supply(link: Link, stamps: [Key, string][]): void {
    const { membership } = this.#host
    const peer = membership.grant(link.remote)
    const site = peer ? scopeOf(peer) : null
    if (site === null || !governs(membership.self, site)) return
    this.#takers.set(link, { site, stamps: new Map(stamps) })
    link.onEnd(() => this.#takers.delete(link))
    this.share(this.#sources(), link)
  }

  /** Sends each site master, or only one, what has changed for it in these minions' mines. */
  share(keys: Key[], only?: Link): void {
    this.#held.share(keys, (link) => this.#takers.has(link) && link === (only ?? link))
  }

  /** The extracts that a site master lacks or has in another version. A minion's grains go before its first. */
  #changedFor(link: Link, keys: Key[]): [Key, Extract][] {
    const taker = this.#takers.get(link)
    if (!taker) return []
    const { site, stamps } = taker
    const extracts = keys
      .map((key): [Key, Extract] => [key, this.extractFor(site, key)])
      .filter(([key, extract]) => stampOf(extract) !== (stamps.get(key) ?? ''))
    const opened = extracts.flatMap(([key]) => (stamps.get(key) ? [] : key))
    for (const [key, extract] of extracts) stamps.set(key, stampOf(extract))
    this.#grains.publish(opened, link)
    return extracts
  }

  #scope(): string | null {
    const { self } = this.#host.membership
    return self ? scopeOf(self) : null
  }

  #sources(): Key[] {
    return this.#scope() === null ? this.#map.keys() : this.keys()
  }

  #isLinkedToFleet(): boolean {
    return [...this.#hub.router.peers.keys()].some((key) => isFleetMaster(this.#host.membership.grant(key)))
  }

  #keep(extracts: [Key, Extract][], winsTies: boolean): void {
    const kept = extracts.filter(([key]) => this.#host.membership.grant(key) && this.isForeign(key))
    void this.#held.merge(kept, null, winsTies)
  }

  /** Compacts the store, since deleted entries stay readable in its files until those are rewritten. */
  async #compact(): Promise<void> {
    const { journal, disk, log } = this.#host
    try {
      await journal.commit([], true)
      for (const prefix of ['grains/', 'mine']) await disk.compact?.(prefix)
    } catch (error) {
      log.warn({ cause: messageOf(error) }, "cannot rewrite the store without other sites' mine entries")
    }
  }

  #readersChanged(sites: (string | null | undefined)[]): void {
    for (const site of sites) if (site) this.#unreviewed.add(site)
    this.#review.after(REVIEW_AFTER_MS)
  }

  #reviewReaders(): void {
    const changed = [...this.#unreviewed].filter((site) => this.#readers.review(site))
    this.#unreviewed.clear()
    for (const [link, { site }] of this.#takers) if (changed.includes(site)) this.share(this.#sources(), link)
  }
}
