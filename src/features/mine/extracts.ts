import { batches } from '../../base/batches.ts'
import { Alarm, every } from '../../base/clock.ts'
import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { governs, isFleetMaster, scopeOf } from '../../fleet/authority.ts'
import { digest } from '../../fleet/keys.ts'
import type { Grains } from '../../inventory/grains.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Hub } from '../../net/hub/hub.ts'
import type { Link } from '../../net/links/link.ts'
import { type ReplicatedMap, sendPaced } from '../../net/replication/replicated-map.ts'
import type { Key } from '../../protocol/names.ts'
import type { Signed, Statements } from '../../protocol/statements.ts'
import { MineReaders } from './readers.ts'

type Extract = Statements['mine']

/** Hosts enrol and report their grains by the thousand, and a site's readers are reviewed once for all of them. */
const REVIEW_AFTER_MS = 500
const CONFIG_CHECK_MS = 5000

const stampOf = ({ serial, entries }: Extract): string =>
  entries.length === 0 ? '' : digest(JSON.stringify([serial, ...entries.map(({ name }) => name)]))

/**
 * A site master holds, of another site's mine, only the entries that its site may read. A minion signs its mine whole,
 * so such an extract is the word of the master that sends it: one of the whole fleet, or of the same site.
 */
export class MineExtracts {
  readonly #host: AgentContext
  readonly #hub: Hub
  readonly #grains: Grains
  readonly #map: ReplicatedMap<Extract['entries']>
  readonly #readers: MineReaders
  #held = new Map<Key, Extract>()
  /** The site masters that are sent extracts, each with the stamps of those that it has. */
  readonly #takers = new Map<Link, { site: string; stamps: Map<Key, string> }>()
  readonly #unreviewed = new Set<string>()
  readonly #review: Alarm
  readonly #erase: Alarm

  constructor(host: AgentContext, hub: Hub, grains: Grains, map: ReplicatedMap<Extract['entries']>) {
    const { membership, clock, settings } = host
    this.#host = host
    this.#hub = hub
    this.#grains = grains
    this.#map = map
    this.#readers = new MineReaders(host, grains)
    this.#review = new Alarm(clock, () => this.#reviewReaders())
    this.#erase = new Alarm(clock, () => void this.#compact())
    grains.onNews((news) => this.#readersChanged(news.map(([key]) => membership.grant(key)?.site)))
    membership.onChange((added) => {
      for (const { record } of added) {
        if (record.type === 'grant' || record.type === 'revocation') this.#readersChanged([record.site])
        if (record.type === 'revocation' && !membership.grant(record.key)) this.#drop(record.key)
      }
    })
    let { nodegroups, routines } = settings
    every(clock, CONFIG_CHECK_MS, () => {
      if (nodegroups !== settings.nodegroups || routines !== settings.routines)
        this.#readersChanged(membership.roster.sites())
      nodegroups = settings.nodegroups
      routines = settings.routines
    })
    host.links.on('mine-extracts', ({ extracts }, link) => {
      if (!governs(membership.grant(link.remote), this.#scope())) return
      // Of one serial, a master of the whole fleet knows better than one of this site what may be read.
      const yields = isFleetMaster(membership.grant(link.remote)) || !this.#isLinkedToFleet()
      const news = extracts.filter(([key, { serial }]) => serial + Number(yields) > (this.#held.get(key)?.serial ?? -1))
      for (const [key, extract] of extracts) this.#takers.get(link)?.stamps.set(key, stampOf(extract))
      this.#keep(news)
    })
  }

  /** Call it once the replicated map has loaded. Whole mines of other sites, which an earlier release stored, are cut down here. */
  async load(): Promise<void> {
    const { tables, membership } = this.#host
    this.#held = await tables.mineExtracts.all()
    for (const key of this.#held.keys()) if (!membership.grant(key)) this.#drop(key)
    const foreign = this.#map.keys().filter((key) => this.isForeign(key))
    this.cutDown(foreign.flatMap((key) => this.#map.signedBy(key) ?? []))
    this.#map.forget(foreign)
    const needless = this.#grains.keys().filter((key) => this.isForeign(key) && !this.entriesOf(key)?.length)
    this.#grains.forget(needless)
    if (foreign.length + needless.length > 0) await this.#compact()
  }

  keys(): Key[] {
    return [...this.#held.keys()]
  }

  entriesOf(key: Key): Extract['entries'] | undefined {
    return this.#held.get(key)?.entries
  }

  /** What a site master has, for another master to compare. Undefined on a master of the whole fleet. */
  stamps(): [Key, string][] | undefined {
    return this.#scope() === null ? undefined : [...this.#held].map(([key, extract]) => [key, stampOf(extract)])
  }

  /** Whether this is a site master, and the minion is of another site. */
  isForeign(key: Key): boolean {
    const scope = this.#scope()
    return scope !== null && this.#host.membership.grant(key)?.site !== scope
  }

  /** Takes from other sites' whole mines, as a master of an earlier release sends them, what this site may read. */
  cutDown(mines: Signed[]): void {
    const site = this.#scope() ?? ''
    const news = mines.flatMap((signed): [Key, Extract][] => {
      const mine = this.#host.membership.open('mine', signed)
      if (!mine || mine.serial < (this.#held.get(signed.by)?.serial ?? -1)) return []
      return [[signed.by, { serial: mine.serial, entries: this.#readers.readableIn(site, mine.entries) }]]
    })
    this.#keep(news)
  }

  /** The part of a minion's mine that a master of this other site may have from here. */
  extractFor(site: string, key: Key): Extract {
    const serial = this.#map.serialOf(key)
    if (this.#scope() === site) return this.#held.get(key) ?? { serial, entries: [] }
    const entries = this.#map.of(key) ?? []
    if (this.#scope() === null) return { serial, entries: this.#readers.readableIn(site, entries) }
    // A site master does not know the grains of another site's readers.
    const isOpen = this.#host.settings.routines.mineReaders === null
    return { serial, entries: entries.filter(({ allow }) => isOpen && allow === null) }
  }

  isTaker(master: Key): boolean {
    return [...this.#takers.keys()].some((link) => link.remote === master && !link.end)
  }

  /** Begins to keep a site master's extracts current, if this master governs its site. */
  supply(link: Link, stamps: [Key, string][]): void {
    const { membership } = this.#host
    const peer = membership.grant(link.remote)
    const site = peer ? scopeOf(peer) : null
    if (site === null || !governs(membership.self, site)) return
    this.#takers.set(link, { site, stamps: new Map(stamps) })
    this.share(this.#sources(), link)
  }

  /** Sends each site master, or only one, what has changed for it in these minions' mines. */
  share(keys: Key[], only?: Link): void {
    const { membership, clock } = this.#host
    for (const [link, { site, stamps }] of this.#takers) {
      if (link.end) this.#takers.delete(link)
      if (link.end || (only && link !== only)) continue
      const extracts = keys
        .filter((key) => membership.grant(key)?.site !== site)
        .map((key): [Key, Extract] => [key, this.extractFor(site, key)])
        .filter(([key, extract]) => stampOf(extract) !== (stamps.get(key) ?? ''))
      const opened = extracts.flatMap(([key]) => (stamps.get(key) ? [] : key))
      for (const [key, extract] of extracts) stamps.set(key, stampOf(extract))
      this.#grains.publish(opened, link)
      const weigh = ([, { entries }]: [Key, Extract]) =>
        entries.reduce((sum, { value }) => sum + 200 + value.length, 100)
      const parts = [...batches(extracts, limits.frameMaxBytes / 8, weigh)]
      sendPaced(clock, link, parts, (some) => ({ type: 'mine-extracts', extracts: some }))
    }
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

  #keep(extracts: [Key, Extract][]): void {
    const { journal, tables, membership } = this.#host
    const kept = extracts.filter(([key]) => membership.grant(key) && this.isForeign(key))
    for (const [key, extract] of kept) {
      if (extract.entries.length < (this.entriesOf(key)?.length ?? 0)) this.#erase.after(CONFIG_CHECK_MS)
      this.#held.set(key, extract)
    }
    if (kept.length === 0) return
    journal.writeEventually(kept.map(([key, extract]) => tables.mineExtracts.put(key, extract)))
    this.#grains.forget(kept.flatMap(([key, { entries }]) => (entries.length === 0 ? key : [])))
    this.share(kept.map(([key]) => key))
  }

  #drop(key: Key): void {
    if (this.#held.delete(key)) this.#host.journal.writeEventually([this.#host.tables.mineExtracts.delete(key)])
  }

  /** What is deleted stays in the store's files until they are rewritten. */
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
