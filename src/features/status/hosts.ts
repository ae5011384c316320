// A master's answers to a `HostQuery`.

import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Guard } from '../../config/access-settings.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { issuerDoubt, jobView, storedJobs, targetView } from '../../jobs/requests/views.ts'
import type { Reply } from '../../protocol/control/control.ts'
import type { HostJobView, HostQuery, HostView } from '../../protocol/control/host-query.ts'
import type { Grant } from '../../protocol/records.ts'
import { rowKey } from '../../store/tables.ts'
import { encodeValue } from '../../value/codec.ts'

export async function answerHosts(master: MasterContext, query: HostQuery, guard?: Guard): Promise<Reply> {
  // A revoked master has no minions, which must not read as none being down.
  master.membership.authority()
  const minions = master.selection.minions()
  if (query.type === 'list') return { type: 'hosts', hosts: minions.map((grant) => hostView(master, grant)) }
  const grant = minions.find(({ id }) => id === query.id)
  if (!grant) throw new MusterError('unavailable', `${query.id} is not one of this master's minions.`)
  if (query.type === 'grains') return { type: 'value', value: encodeValue(master.grains.of(grant)), retcode: 0 }
  return { type: 'host-jobs', jobs: await jobsOf(master, grant, query.limit, guard) }
}

function hostView({ presenceTracker, membership }: MasterContext, { key, id, site }: Grant): HostView {
  const link = presenceTracker.presence.links(key).at(-1)
  const node = link?.node ?? presenceTracker.absence(key)?.node
  return {
    id,
    site,
    hub: (node && membership.grant(node)?.id) ?? null,
    down: link ? null : presenceTracker.explain(key),
  }
}

/** Only those of the key that holds the id now. */
export async function jobsOf(
  master: MasterContext,
  { id, key }: Grant,
  limit: number,
  guard?: Guard,
): Promise<HostJobView[]> {
  const jobs: HostJobView[] = []
  let searched = 0
  for await (const stored of storedJobs(master)) {
    if (jobs.length === limit || searched++ === limits.hostJobsSearched) break
    const { job } = stored
    const row = await master.tables.rows.get(rowKey(job.jid, id))
    if (row?.key !== key || (guard && !(await guard.seesJob(job.jid)))) continue
    const { outcome, reason } = targetView(job, row, issuerDoubt(master, job))
    jobs.push({ job: await jobView(master, stored), outcome, reason })
  }
  return jobs
}
