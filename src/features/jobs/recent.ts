import { MusterError } from '../../base/errors.ts'
import type { Minion } from '../../jobs/minion/minion.ts'
import { type AgentContext, ownId } from '../../net/agent-context.ts'
import { bareCall } from '../../protocol/calls.ts'
import type { JobReply } from '../../protocol/control/fleet-requests.ts'
import type { JobView } from '../../protocol/control/views.ts'
import type { RecentJob } from '../../protocol/inbox-entry.ts'

type Services = Pick<AgentContext, 'membership' | 'settings'> & { minion: Minion | undefined }

export function recentView(host: Services, { issuer, functions, user, atMs, report }: RecentJob): JobView {
  return {
    jid: report.jid,
    target: { type: 'list', expression: ownId(host), delimiter: ':', site: null },
    calls: functions.map(bareCall),
    user,
    issuer: host.membership.idOf(issuer),
    origin: null,
    submittedAtMs: atMs,
    targetCount: 1,
    rollout: null,
    state: report.outcome === 'running' ? 'active' : 'done',
    counts: { [report.outcome]: 1 },
  }
}

export async function* showRecent(
  host: Services,
  jid: string,
  wait: boolean,
  signal: AbortSignal,
): AsyncIterable<JobReply> {
  const job = host.minion?.recent.list().find(({ report }) => report.jid === jid)
  if (!job) throw new MusterError('unavailable', `this host has no record of job ${jid}. Ask on a master.`)
  yield { type: 'job', job: recentView(host, job) }
  if (wait)
    await host.minion?.progressed.until(() => job.report.outcome !== 'running', Number.POSITIVE_INFINITY, signal)
  const { outcome, reason, retcode, value, durationMs } = job.report
  const site = host.membership.self?.site ?? null
  yield {
    type: 'targets',
    targets: [{ id: ownId(host), site, outcome, reason, held: false, retcode, value, durationMs, via: [] }],
  }
}
