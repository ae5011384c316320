// The job history as a replicated log, and what another master lacks of it, read from the feeds on this disk.

import { governs, scopeOf } from '../../fleet/authority.ts'
import type { Roster } from '../../fleet/roster.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Hub } from '../../net/hub/hub.ts'
import { type Gap, ReplicatedLog } from '../../net/replication/replicated-log.ts'
import { type Change, type Job, rowBytes } from '../../protocol/history.ts'
import type { Key } from '../../protocol/names.ts'
import type { Grant } from '../../protocol/records.ts'
import { feedKey, rowKey } from '../../store/tables.ts'
import { ENTRY_MAX_BYTES, type JobStore, jobBytes } from './job-store.ts'
import type { MarkExchange } from './mark-exchange.ts'
import type { Replica } from './replica.ts'

/** A site master hands up the jobs of its site's masters, so it holds them whole, with the ids that are in no site. */
export function isOfOwnSite(roster: Roster, master: Grant, job: Job | undefined): boolean {
  const issuer = job && roster.everMaster(job.issuer)
  return issuer !== undefined && scopeOf(issuer) === scopeOf(master)
}

type Services = Pick<AgentContext, 'clock' | 'links' | 'log' | 'membership' | 'tables'>

export function shareHistory(
  host: Services,
  hub: Hub,
  jobStore: JobStore,
  replica: Replica,
  marks: MarkExchange,
): void {
  let lastId = 0
  new ReplicatedLog(host, hub, {
    messages: ['pull', 'changes'],
    heads: () => jobStore.serials,
    grown: jobStore.grown,
    // A master's own feed is fetched from that master while there is a link to it, and so only once.
    pull: (_, skip) => ({ type: 'pull', id: ++lastId, serials: [...jobStore.serials], skip }),
    answers: (changes, pull) => changes.id === pull.id,
    positions: ({ serials, skip }) => [...serials, ...skip.map((key): [Key, number] => [key, Infinity])],
    async read(gaps, client, { id }) {
      const batch = await readFeeds(host, gaps, client)
      const mark = marks.markFor(client.key)
      return { type: 'changes', id, ...batch, ...(mark && { mark }) }
    },
    origins: ({ serials }) => serials.map(([origin]) => origin),
    store(batch, server, mayTake) {
      if (batch.mark) hub.marks.keep(server.key, batch.mark)
      return jobStore.exclusively(() => replica.merge(batch, server, mayTake))
    },
  })
}

async function readFeeds({ tables, membership }: Services, gaps: Gap[], client: Grant) {
  const changes: Change[] = []
  const serials = new Map<Key, number>()
  let bytes = 0
  for (const { origin, after, last } of gaps) {
    for await (const [key, entry] of tables.feed.entries({ under: `${origin}/`, after: feedKey(origin, after) })) {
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
