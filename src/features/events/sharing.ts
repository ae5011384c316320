// Masters read each other's logs, and keep the events that they lack. A job's events follow from the shared history.
import { sleep } from '../../base/clock.ts'
import { messageOf } from '../../base/errors.ts'
import { governs, scopeOf } from '../../fleet/authority.ts'
import { mayServe } from '../../jobs/master/feed.ts'
import { ENTRY_MAX_BYTES } from '../../jobs/master/job-store.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Hub } from '../../net/hub/hub.ts'
import type { Link } from '../../net/links/link.ts'
import type { SharedEvent } from '../../protocol/events.ts'
import type { MessageOf } from '../../protocol/messages.ts'
import type { Grant } from '../../protocol/records.ts'
import { type EventLog, itemBytes } from './event-log.ts'

const RETRY_MS = 1000

export class Sharing {
  readonly #host: AgentContext
  readonly #log: EventLog
  /** The links that have yet to answer a pull. */
  readonly #awaited = new WeakSet<Link>()
  readonly #pulls = new WeakMap<Link, MessageOf<'events-pull'>>()

  constructor(host: AgentContext, hub: Hub, log: EventLog) {
    this.#host = host
    this.#log = log
    const unreadable = (link: Link) => () => link.close('refused', 'was ended as the store cannot be read')
    hub.onMasterLink((link) => void this.#pull(link).catch(unreadable(link)))
    host.links.on('events-pull', (pull, link) => {
      this.#pulls.set(link, pull)
      log.grown.notify()
      this.#serve(pull, link).catch(unreadable(link))
    })
    host.links.on('events', (message, link) => {
      if (this.#awaited.delete(link)) this.#receive(message, link).catch(unreadable(link))
    })
  }

  async #pull(link: Link): Promise<void> {
    const after = (await this.#host.tables.events.pulled.get(link.remote)) ?? 0
    this.#awaited.add(link)
    link.send({ type: 'events-pull', after })
  }

  /** Answers as soon as there is something to send, unless a later pull has taken this one's place. */
  async #serve(pull: MessageOf<'events-pull'>, link: Link): Promise<void> {
    const events: SharedEvent[] = []
    let reached = pull.after
    let bytes = 0
    while (!link.end && this.#pulls.get(link) === pull) {
      const { lastShared } = this.#log
      if (events.length > 0 && (reached >= lastShared || bytes > ENTRY_MAX_BYTES))
        return link.send({ type: 'events', events, reached })
      if (reached >= lastShared) {
        await this.#log.grown.wait(60_000)
        continue
      }
      const page = await this.#log.page(reached + 1)
      for (const [, { item }] of page) {
        if (item.type !== 'event' || !this.#isFor(item, link)) continue
        events.push(item)
        bytes += itemBytes(item)
      }
      reached = page.at(-1)?.[0] ?? lastShared
    }
  }

  #isFor(event: SharedEvent, link: Link): boolean {
    const { self, roster } = this.#host.membership
    const client = roster.grant(link.remote)
    // A site master tells its own readers of presence that another master announces to the fleet.
    const isEcho = event.owner !== event.origin && event.minion === null && event.handover === null
    if (!self || !client || isEcho || event.origin === client.key) return false
    return governs(client, event.site) && mayServe(roster, self, client, event.origin)
  }

  async #receive({ events, reached }: MessageOf<'events'>, link: Link): Promise<void> {
    const { clock, log, membership, tables } = this.#host
    try {
      const server = membership.grant(link.remote)
      if (!server || !events.every(({ origin }) => membership.roster.everMaster(origin)))
        throw new Error('it speaks of a master that is not in the roster yet')
      const news = events.filter((event) => this.#mayTake(event, server))
      await this.#log.merge(news, [tables.events.pulled.put(server.key, reached)])
    } catch (error) {
      log.debug(
        { peer: membership.idOf(link.remote), cause: messageOf(error) },
        "cannot store another master's events yet",
      )
      await sleep(clock, RETRY_MS)
    }
    await this.#pull(link)
  }

  /** A site master speaks only of its own site. */
  #mayTake({ origin, atMs, site, minion }: SharedEvent, server: Grant): boolean {
    const { self, roster } = this.#host.membership
    // What comes by a detour may have been here before, and been deleted since.
    if (!self || origin === self.key || (origin !== server.key && atMs < this.#log.trimmed.atMs)) return false
    const scope = scopeOf(server)
    const named = minion === null ? undefined : roster.holder(minion)
    const isOwnSite = site === scope && (named?.site ?? scope) === scope
    return mayServe(roster, server, self, origin) && (scope === null || isOwnSite)
  }
}
