import { governs, scopeOf } from '../../fleet/authority.ts'
import { ENTRY_MAX_BYTES } from '../../jobs/master/job-store.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Hub } from '../../net/hub/hub.ts'
import { type Gap, mayServe, ReplicatedLog } from '../../net/replication/replicated-log.ts'
import type { SharedEvent } from '../../protocol/events.ts'
import type { MessageOf } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { Grant } from '../../protocol/records.ts'
import { type EventLog, itemBytes } from './event-log.ts'

type Services = Pick<AgentContext, 'clock' | 'links' | 'log' | 'membership' | 'tables'>

/** Replicates events between masters. Each serves its whole log, in its own order, as one feed. */
export class EventReplication {
  readonly #host: Services
  readonly #log: EventLog
  /** By master: how much of its log has been read. */
  #pulled = new Map<Key, number>()

  constructor(host: Services, hub: Hub, log: EventLog) {
    const { membership, tables } = host
    this.#host = host
    this.#log = log
    new ReplicatedLog(host, hub, {
      messages: ['events-pull', 'events'],
      heads: () => new Map([[membership.key, log.lastShared]]),
      grown: log.grown,
      pull: (server) => ({ type: 'events-pull', after: this.#pulled.get(server) ?? 0 }),
      positions: ({ after }) => [[membership.key, after]],
      read: async ([gap], client) => gap && this.#read(gap, client),
      origins: ({ events }) => events.map(({ origin }) => origin),
      store: async ({ events, reached }, server, mayTake) => {
        const news = events.filter((event) => mayTake(event.origin) && this.#believes(event, server))
        await log.merge(news, [tables.events.pulled.put(server.key, reached)])
        this.#pulled.set(server.key, reached)
      },
    })
  }

  async load(): Promise<void> {
    this.#pulled = await this.#host.tables.events.pulled.all()
  }

  async #read({ after, last }: Gap, client: Grant): Promise<MessageOf<'events'> | undefined> {
    const events: SharedEvent[] = []
    let [reached, bytes] = [after, 0]
    while (reached < last && bytes <= ENTRY_MAX_BYTES) {
      const page = await this.#log.page(reached + 1)
      for (const [, { item }] of page) {
        if (item.type !== 'event' || !this.#isFor(item, client)) continue
        events.push(item)
        bytes += itemBytes(item)
      }
      reached = page.at(-1)?.[0] ?? last
    }
    return events.length > 0 ? { type: 'events', events, reached } : undefined
  }

  #isFor(event: SharedEvent, client: Grant): boolean {
    const { self, roster } = this.#host.membership
    // A site master's copy of a presence event that another master owns is only for its own readers.
    const isEcho = event.owner !== event.origin && event.minion === null && event.handover === null
    return !isEcho && governs(client, event.site) && self !== undefined && mayServe(roster, self, client, event.origin)
  }

  /** Whether to accept an event from this master. A site master is trusted only about its own site. */
  #believes({ origin, atMs, site, minion }: SharedEvent, server: Grant): boolean {
    // An old event that comes through a third master may have been stored and trimmed here already.
    if (origin !== server.key && atMs < this.#log.trimmed.atMs) return false
    const scope = scopeOf(server)
    const named = minion === null ? undefined : this.#host.membership.roster.holder(minion)
    return scope === null || (site === scope && (named?.site ?? scope) === scope)
  }
}
