// A rollout's rules, checked both against what its issuer stores and against what really runs.
import type { Progress } from '../../../src/protocol/history.ts'
import type { Amount } from '../../../src/protocol/job.ts'
import type { JobRecord, TargetRecord } from './ledger.ts'

const FAILURES = ['failed', 'interrupted', 'refused']

function slots(amount: Amount | null, total: number): number {
  if (!amount) return Number.POSITIVE_INFINITY
  return Math.max(1, Math.floor(amount.percent ? (total * amount.size) / 100 : amount.size))
}

function checkWindows(job: JobRecord, verb: string, takesSlot: (target: TargetRecord) => boolean): string | undefined {
  const { window = null, siteWindow = null } = job.submission.rollout ?? {}
  const all = [...job.targets.values()]
  const sites = [...new Set(all.map(({ row }) => row.site))]
  const groups = [
    { targets: all, amount: window },
    ...sites.map((site) => ({ targets: all.filter(({ row }) => row.site === site), amount: siteWindow })),
  ]
  for (const { targets, amount } of groups) {
    const ids = targets.filter(takesSlot).map(({ id }) => id)
    const size = slots(amount, targets.length)
    if (ids.length > size) return `${verb} ${ids.join(', ')} at once, in a window of ${size}`
  }
  return undefined
}

/** Past `--lost-wait`, or revoked: the rollout has gone on without it. */
function isGivenUp({ row }: TargetRecord): boolean {
  return row.abandoned || (row.outcome === 'lost' && !row.open)
}

export function checkRunOfRollout(job: JobRecord): string | undefined {
  if (!job.submission.rollout) return undefined
  return checkWindows(job, 'runs on', (target) => target.runs.at(-1)?.end === null && !isGivenUp(target))
}

/** For the rows as they stand after a write that was issued at `issuedMs`. */
export function checkRowsOfRollout(job: JobRecord, { paused, steers }: Progress, issuedMs: number): string | undefined {
  const { rollout } = job.submission
  if (!rollout) return undefined
  const sent = [...job.targets.values()].filter(({ sentMs }) => sentMs !== undefined)
  const succeeded = sent.filter(({ runs }) => runs.some(({ end }) => end === 'ok'))
  if (sent.length > rollout.canary && succeeded.length < rollout.canary) {
    return `was sent to ${sent.length} targets when ${succeeded.length} of its ${rollout.canary} canaries had succeeded`
  }
  if (job.pause?.steers === steers && sent.length > job.pause.sent) return 'was sent to a target while it was paused'
  job.pause = paused ? { steers, sent: sent.length } : undefined
  const { maxFail } = rollout
  const failures = sent.filter((target) => isGivenUp(target) || FAILURES.includes(target.row.outcome)).length
  const allowed = maxFail?.percent ? (job.targets.size * maxFail.size) / 100 : (maxFail?.size ?? failures)
  const goesOn = [...job.targets.values()].some(({ row }) => row.outcome === 'queued')
  if (goesOn && failures > allowed) return `goes on after ${failures} failures, where ${allowed} are allowed`
  const hasty = sent.find(({ row }) => row.abandoned && issuedMs < job.atMs + rollout.lostWaitMs)
  if (hasty) return `gave up on ${hasty.id} before --lost-wait had passed`
  return checkWindows(job, 'is out to', (target) => sent.includes(target) && target.row.open && !isGivenUp(target))
}
