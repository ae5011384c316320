import { batches } from '../../../base/batches.ts'
import { sleep } from '../../../base/clock.ts'
import { messageOf } from '../../../base/errors.ts'
import { limits } from '../../../base/limits.ts'
import { governs } from '../../../fleet/authority.ts'
import type { AgentContext } from '../../../net/agent-context.ts'
import type { Hub } from '../../../net/hub/hub.ts'
import type { Link } from '../../../net/links/link.ts'
import type { AcceptedGrains } from '../../../protocol/held-grains.ts'
import type { Key } from '../../../protocol/names.ts'

/** First grains rank below this, the earliest highest. Decisions rank above it, the latest highest. */
const DECIDED = 2 ** 50
const SENT_AT_ONCE = Math.floor(limits.frameMaxBytes / 2 / limits.grainsMaxBytes)

/** Each minion's accepted grains, on the disk of every master that governs it. Only their ranks stay in memory. */
export class Accepted {
  /** Hears of a record that another master has sent. */
  onLearnt: (key: Key) => void = () => {}
  readonly #host: AgentContext
  readonly #hub: Hub
  readonly #ranks = new Map<Key, number>()
  readonly #unwritten = new Map<Key, AcceptedGrains>()
  /** By minion: the link on which its record is about to come. */
  readonly #awaited = new Map<Key, Link>()

  constructor(host: AgentContext, hub: Hub) {
    this.#host = host
    this.#hub = hub
    hub.onMasterLink((link) => {
      link.send({ type: 'accepted-held', ranks: [...this.#ranks].filter(([key]) => this.#shares(link, key)) })
    })
    host.links.on('accepted-held', ({ ranks }, link) => {
      for (const [key] of ranks) if (!this.#ranks.has(key) && this.#shares(link, key)) this.#awaited.set(key, link)
      this.#catchUp(link, new Map(ranks)).catch((error) =>
        host.log.warn({ cause: messageOf(error) }, 'cannot send another master the accepted grains'),
      )
    })
    host.links.on('accepted-shared', ({ records }, link) => {
      const news = records.filter(([key, { rank }]) => this.#shares(link, key) && rank > this.rankOf(key))
      void this.#store(news, link)
      for (const [key] of news) this.onLearnt(key)
    })
  }

  async load(): Promise<void> {
    const { tables, membership } = this.#host
    for await (const [key, { rank }] of tables.acceptedGrains.entries()) {
      if (membership.grant(key)) this.#ranks.set(key, rank)
      else this.drop(key)
    }
  }

  /** 0 for a minion that has none. */
  rankOf(key: Key): number {
    return this.#ranks.get(key) ?? 0
  }

  async of(key: Key): Promise<AcceptedGrains | undefined> {
    return this.#unwritten.get(key) ?? (this.#ranks.has(key) ? this.#host.tables.acceptedGrains.get(key) : undefined)
  }

  /** Takes these as the first grains of the minions that have none, here or on their way from another master. */
  begin(firsts: [Key, Uint8Array][]): void {
    const rank = DECIDED - Math.floor(this.#host.clock.wall())
    const news = firsts.filter(([key]) => !this.#ranks.has(key) && !this.#isAwaited(key))
    void this.#store(
      news.map(([key, grains]) => [key, { rank, grains, setAtMs: [], refused: [] }]),
      null,
    )
  }

  /** In force at once. Resolves when it is on the disk. */
  decide(key: Key, record: Omit<AcceptedGrains, 'rank'>): Promise<void> {
    const rank = Math.max(this.rankOf(key) + 1, DECIDED + Math.floor(this.#host.clock.wall()))
    return this.#store([[key, { ...record, rank }]], null)
  }

  drop(key: Key): void {
    this.#ranks.delete(key)
    this.#unwritten.delete(key)
    this.#awaited.delete(key)
    this.#host.journal.writeEventually([this.#host.tables.acceptedGrains.delete(key)])
  }

  #isAwaited(key: Key): boolean {
    const link = this.#awaited.get(key)
    return link !== undefined && !link.end
  }

  /** Whether both ends of the link govern the minion. */
  #shares(link: Link, key: Key): boolean {
    const { membership } = this.#host
    const site = membership.grant(key)?.site
    return site !== undefined && governs(membership.self, site) && governs(membership.grant(link.remote), site)
  }

  async #store(records: [Key, AcceptedGrains][], source: Link | null): Promise<void> {
    if (records.length === 0) return
    const { journal, tables } = this.#host
    for (const [key, record] of records) {
      this.#ranks.set(key, record.rank)
      this.#unwritten.set(key, record)
      this.#awaited.delete(key)
    }
    for (const link of this.#hub.router.peers.values())
      if (link.kind === 'master' && link !== source) this.#send(link, records)
    await journal.syncEventually(records.map(([key, record]) => tables.acceptedGrains.put(key, record)))
    for (const [key, record] of records) if (this.#unwritten.get(key) === record) this.#unwritten.delete(key)
  }

  #send(link: Link, all: [Key, AcceptedGrains][]): void {
    const shared = all.filter(([key]) => this.#shares(link, key))
    for (const records of batches(shared, limits.frameMaxBytes / 8, ([, { grains }]) => 200 + grains.length))
      link.send({ type: 'accepted-shared', records })
  }

  /** A few at a time, since a new master lacks a whole fleet's worth. */
  async #catchUp(link: Link, theirs: Map<Key, number>): Promise<void> {
    const newer = [...this.#ranks].filter(([key, rank]) => rank > (theirs.get(key) ?? 0) && this.#shares(link, key))
    for (const some of batches(newer, SENT_AT_ONCE)) {
      while (!link.end && link.wire.backlogBytes > limits.frameMaxBytes) await sleep(this.#host.clock, 100)
      if (link.end) return
      const records = await Promise.all(some.map(([key]) => this.of(key)))
      this.#send(
        link,
        some.flatMap(([key], index): [Key, AcceptedGrains][] => (records[index] ? [[key, records[index]]] : [])),
      )
    }
  }
}
