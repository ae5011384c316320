// The serving half of replication: what another master lacks, read from the feeds on this disk.

import { governs, isFleetMaster, scopeOf } from '../../fleet/authority.ts'
import type { Roster } from '../../fleet/roster.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Link } from '../../net/links/link.ts'
import { type Change, type Job, rowBytes } from '../../protocol/history.ts'
import type { MessageOf } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { Grant } from '../../protocol/records.ts'
import { feedKey, rowKey } from '../../store/tables.ts'
import { ENTRY_MAX_BYTES, type JobStore, jobBytes } from './job-store.ts'

/** A site master holds only its site's part of others' feeds, so it hands up only those that were written in its site. */
export function mayServe(roster: Roster, server: Grant, client: Grant, origin: Key): boolean {
  const scope = scopeOf(server)
  if (scope === null || scopeOf(client) === scope) return true
  const author = roster.everMaster(origin)
  return isFleetMaster(client) && author !== undefined && scopeOf(author) === scope
}

/** A site master hands up the jobs of its site's masters, so it holds them whole, with the ids that are in no site. */
export function isOfOwnSite(roster: Roster, master: Grant, job: Job | undefined): boolean {
  const issuer = job && roster.everMaster(job.issuer)
  return issuer !== undefined && scopeOf(issuer) === scopeOf(master)
}

export class Feed {
  readonly #host: AgentContext
  readonly #jobStore: JobStore
  readonly #pulls = new WeakMap<Link, MessageOf<'pull'>>()

  constructor(host: AgentContext, jobStore: JobStore) {
    this.#host = host
    this.#jobStore = jobStore
    host.links.on('pull', (pull, link) => {
      this.#pulls.set(link, pull)
      this.#jobStore.grown.notify()
      this.#serve(pull, link).catch(() => link.close('refused', 'was ended as the store cannot be read'))
    })
  }

  /** Answers as soon as there is something to send, unless a later pull has taken this one's place. */
  async #serve(pull: MessageOf<'pull'>, link: Link): Promise<void> {
    const theirs = new Map(pull.serials)
    while (!link.end && this.#pulls.get(link) === pull) {
      const { self, roster } = this.#host.membership
      const client = roster.grant(link.remote)
      if (!self || !client) return
      const ahead = [...this.#jobStore.serials].filter(
        ([origin, serial]) =>
          serial > (theirs.get(origin) ?? 0) &&
          origin !== client.key &&
          !pull.skip.includes(origin) &&
          mayServe(roster, self, client, origin),
      )
      if (ahead.length > 0)
        return link.send({ type: 'changes', id: pull.id, ...(await this.#read(ahead, theirs, client)) })
      await this.#jobStore.grown.wait(60_000)
    }
  }

  async #read(
    ahead: [Key, number][],
    theirs: Map<Key, number>,
    client: Grant,
  ): Promise<Pick<MessageOf<'changes'>, 'changes' | 'serials'>> {
    const { tables, membership } = this.#host
    const changes: Change[] = []
    const serials = new Map<Key, number>()
    let bytes = 0
    for (const [origin, last] of ahead) {
      for await (const [key, entry] of tables.feed.entries({
        under: `${origin}/`,
        after: feedKey(origin, theirs.get(origin) ?? 0),
      })) {
        const serial = Number(key.slice(origin.length + 1))
        if (serial > last) break
        if (bytes > ENTRY_MAX_BYTES) return { changes, serials: [...serials] }
        serials.set(origin, serial)
        bytes += 200
        const { jid } = entry
        const [job, progress = null] = await Promise.all([tables.jobs.get(jid), tables.progress.get(jid)])
        const holds = (site: string | null): boolean =>
          governs(client, site) || isOfOwnSite(membership.roster, client, job)
        if (!job?.sites.some(([site]) => holds(site))) continue
        // A row that has changed since is in a later entry. A taken result (revision 0) is in another feed, where it
        // may count only for a master that has the row.
        const stored = await tables.rows.getMany(entry.rows.map(([id]) => rowKey(jid, id)))
        const rows = stored.flatMap((row, at) =>
          row && (row.revision === 0 || row.revision === entry.rows[at]?.[1]) && holds(row.site) ? [row] : [],
        )
        changes.push({ origin, serial, jid, job: entry.withJob ? job : null, progress, rows })
        bytes += rows.reduce((sum, row) => sum + rowBytes(row), entry.withJob ? jobBytes(job) : 0)
      }
      serials.set(origin, last)
    }
    return { changes, serials: [...serials] }
  }
}
