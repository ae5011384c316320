import { MusterError } from '../../base/errors.ts'
import { ownId } from '../../features/status/own-status.ts'
import type { Node } from '../../node/node.ts'
import { bareCall } from '../../protocol/calls.ts'
import type { JobView, Reply } from '../../protocol/control/control.ts'
import type { RecentJob } from '../../protocol/inbox-entry.ts'

export function recentView(node: Node, { issuer, functions, user, atMs, report }: RecentJob): JobView {
  return {
    jid: report.jid,
    target: { type: 'list', expression: ownId(node), delimiter: ':', site: null },
    calls: functions.map(bareCall),
    user,
    issuer: node.host.membership.idOf(issuer),
    origin: null,
    submittedAtMs: atMs,
    targetCount: 1,
    rollout: null,
    state: report.outcome === 'running' ? 'active' : 'done',
    counts: { [report.outcome]: 1 },
  }
}

export async function* showRecent(node: Node, jid: string, wait: boolean, signal: AbortSignal): AsyncIterable<Reply> {
  const job = node.minion?.recent.list().find(({ report }) => report.jid === jid)
  if (!job) throw new MusterError('unavailable', `this host has no record of job ${jid}. Ask on a master.`)
  yield { type: 'job', job: recentView(node, job) }
  if (wait)
    await node.minion?.progressed.until(() => job.report.outcome !== 'running', Number.POSITIVE_INFINITY, signal)
  const { outcome, reason, retcode, value, durationMs } = job.report
  const site = node.host.membership.self?.site ?? null
  yield {
    type: 'targets',
    targets: [{ id: ownId(node), site, outcome, reason, held: false, retcode, value, durationMs, via: [] }],
  }
}
