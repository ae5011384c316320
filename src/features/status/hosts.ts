// A master's answers to a `HostQuery`.

import * as v from 'valibot'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { issuerDoubt, jobView, storedJobs, targetView } from '../../jobs/requests/views.ts'
import { bareCall } from '../../protocol/calls.ts'
import { Denied, type Permissions } from '../../protocol/control/caller.ts'
import { ValueReply } from '../../protocol/control/fleet-requests.ts'
import { tagged } from '../../protocol/control/rpc.ts'
import type { Grant } from '../../protocol/records.ts'
import { rowKey } from '../../store/tables.ts'
import { encodeValue } from '../../value/codec.ts'
import { always, defineRpc } from '../rpc.ts'
import { HostJobView, HostQuery, HostView } from './protocol.ts'

type Services = Pick<
  MasterContext,
  'clock' | 'hub' | 'jobControl' | 'jobStore' | 'membership' | 'presenceTracker' | 'retries' | 'startedMs' | 'tables'
>

export const hosts = defineRpc({
  request: tagged('hosts', { query: HostQuery }),
  replies: [
    tagged('hosts', { hosts: v.array(HostView) }),
    tagged('host-jobs', { jobs: v.array(HostJobView) }),
    ValueReply,
  ],
  allow: {
    owner: always,
    user({ query }, { name, permissions }) {
      if (query.type === 'list') return
      if (permissions.visible([query.id]).length === 0)
        throw new Denied(`${name} may not see ${query.id}: no rule covers that host.`)
      // Grains are shown only to a user who may run `grains.items` on the host.
      if (query.type === 'grains' && !permissions.mayRun(bareCall('grains.items'), query.id))
        throw new Denied(`${name} may not see the grains of ${query.id}: that needs the right to grains.items there.`)
    },
  },
  async *master({ query }, { master, caller: { permissions } }) {
    // A revoked master has no minions, which must not read as none being down.
    master.membership.authority()
    const minions = master.selection.minions()
    if (query.type === 'list') {
      const shown = new Set(permissions.visible(minions.map(({ id }) => id)))
      return yield {
        type: 'hosts',
        hosts: minions.filter(({ id }) => shown.has(id)).map((grant) => hostView(master, grant)),
      }
    }
    const grant = minions.find(({ id }) => id === query.id)
    if (!grant) throw new MusterError('unavailable', `${query.id} is not one of this master's minions.`)
    if (query.type === 'grains') yield { type: 'value', value: encodeValue(master.grains.of(grant)), retcode: 0 }
    else yield { type: 'host-jobs', jobs: await jobsOf(master, grant, query.limit, permissions) }
  },
})

function hostView({ presenceTracker, membership }: Services, { key, id, site }: Grant): HostView {
  const link = presenceTracker.presence.links(key).at(-1)
  const node = link?.node ?? presenceTracker.absence(key)?.node
  return {
    id,
    site,
    hub: (node && membership.grant(node)?.id) ?? null,
    down: link ? null : presenceTracker.explain(key),
  }
}

/** A host's recent jobs, counting only those of the key that holds its id now. */
export async function jobsOf(
  master: Services,
  { id, key }: Grant,
  limit: number,
  permissions: Permissions,
): Promise<HostJobView[]> {
  const jobs: HostJobView[] = []
  let searched = 0
  for await (const stored of storedJobs(master)) {
    if (jobs.length === limit || searched++ === limits.hostJobsSearched) break
    const { job } = stored
    const row = await master.tables.rows.get(rowKey(job.jid, id))
    if (row?.key !== key || !(await permissions.seesJob(job.jid))) continue
    const { outcome, reason } = targetView(job, row, issuerDoubt(master, job))
    jobs.push({ job: await jobView(master, stored), outcome, reason })
  }
  return jobs
}
