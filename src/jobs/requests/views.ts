// Stored jobs as clients see them.

import { batches } from '../../base/batches.ts'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { scopeOf } from '../../fleet/authority.ts'
import { readReport } from '../../fleet/signing.ts'
import type { JobReply } from '../../protocol/control/fleet-requests.ts'
import type { JobView, TargetView } from '../../protocol/control/views.ts'
import { type Job, type Progress, type Row, targetCount } from '../../protocol/history.ts'
import type { MasterContext } from '../master/context.ts'
import { isOfOwnSite } from '../master/feed.ts'
import { hasLostRows } from '../master/repair-history.ts'
import { steersOf } from './confirmation.ts'

type Services = Pick<
  MasterContext,
  'clock' | 'hub' | 'jobControl' | 'jobStore' | 'membership' | 'presenceTracker' | 'retries' | 'startedMs' | 'tables'
>

export interface StoredJob {
  job: Job
  progress: Progress
}

export async function findJob({ tables }: Services, jid: string): Promise<StoredJob | undefined> {
  const [job, progress] = await Promise.all([tables.jobs.get(jid), tables.progress.get(jid)])
  return job && progress && { job, progress }
}

export async function requireJob(master: Services, jid: string): Promise<StoredJob> {
  const stored = await findJob(master, jid)
  if (stored) return stored
  throw new MusterError(
    'unavailable',
    `this master has no job ${jid}. It may be past its retention; see: muster job list`,
  )
}

/** Newest first. */
export async function* storedJobs(master: Services): AsyncIterable<StoredJob> {
  const { tables } = master
  for await (const page of tables.jobs.pages({ reverse: true })) {
    const progresses = await tables.progress.getMany(page.map(([jid]) => jid))
    for (const [index, [, job]] of page.entries()) {
      const progress = progresses[index]
      if (progress) yield { job, progress }
    }
  }
}

/** How many of a job's targets this master holds: a site master has only its site's part of a fleet master's job. */
export function heldCount({ membership }: Services, job: Job): number {
  const { self, roster } = membership
  const scope = self && !isOfOwnSite(roster, self, job) ? scopeOf(self) : null
  return targetCount(job, scope ?? undefined)
}

/** Why the open rows of another master's job may be out of date, or null. Only the issuer knows what it has sent. */
export function issuerDoubt({ membership, clock, startedMs, hub, presenceTracker }: Services, job: Job): string | null {
  if (job.issuer === membership.key || hub.router.routes.has(job.issuer)) return null
  if (!membership.grant(job.issuer)) return `master ${job.issuerId}, which issued the job, was revoked; it may have run`
  const sinceMs = presenceTracker.outages.get(job.issuer)?.sinceMs ?? startedMs
  if (clock.now() - sinceMs < job.timeoutMs) return null
  return `master ${job.issuerId}, which issued the job, is ${presenceTracker.explainer.unreachable([job.issuer])}; it may have run`
}

export function targetView(job: Job, row: Row, doubt: string | null): TargetView {
  const { retcode = null, value = null, durationMs = null, spooled } = row.report ? readReport(row.report) : {}
  const { id, site, via } = row
  const { outcome, reason } =
    row.open && doubt !== null && row.outcome !== 'lost' ? ({ outcome: 'lost', reason: doubt } as const) : row
  const held = outcome === 'queued' && job.deliverWithinMs !== null && row.dueMs !== null
  return { id, site, outcome, reason, held, retcode, value, durationMs, via, ...(spooled && { spooled }) }
}

export async function* targetViews(master: Services, job: Job): AsyncIterable<TargetView[]> {
  const doubt = issuerDoubt(master, job)
  for await (const rows of master.jobStore.rows(job.jid)) yield rows.map((row) => targetView(job, row, doubt))
}

export function* targetReplies(views: TargetView[]): Iterable<JobReply> {
  for (const targets of batches(views, limits.frameMaxBytes / 16, ({ value }) => 500 + (value?.length ?? 0))) {
    yield { type: 'targets', targets }
  }
}

/** `known` gives the jids of the job's retries, to save the look-up. */
export async function jobView(master: Services, { job, progress }: StoredJob, known?: string[]): Promise<JobView> {
  const retries = known ?? (await master.retries.of(job))
  const { jid, target, calls, user, origin, submittedAtMs, rollout } = job
  const count = heldCount(master, job)
  const ownAccount = job.issuer === master.membership.key || (!progress.open && count === targetCount(job))
  const counts = ownAccount && !hasLostRows(master, jid) ? progress.counts : await tally(master, job)
  const moving = (counts.queued ?? 0) + (counts.sent ?? 0) + (counts.running ?? 0) > 0
  const { self } = master.membership
  // A site master's cancel leaves the job going in the other sites.
  const cancelled = progress.cancels.some(({ site }) => site === null || (self && site === scopeOf(self)))
  const cancelling = progress.open && (cancelled || master.jobControl.pending.has(jid))
  const state =
    cancelling && (moving || counts.lost) ? 'cancelling' : !moving ? 'done' : progress.paused ? 'paused' : 'active'
  const present = Object.fromEntries(Object.entries(counts).filter(([, number]) => number > 0))
  return {
    jid,
    target,
    calls,
    user,
    issuer: job.issuerId,
    origin,
    submittedAtMs,
    targetCount: count,
    rollout,
    state,
    counts: present,
    ...(steersOf(progress) > 0 && { steers: steersOf(progress) }),
    ...(job.git && { git: job.git }),
    ...(job.retry && { retryOf: job.retry.of }),
    ...(retries.length > 0 && { retries }),
  }
}

async function tally(master: Services, job: Job): Promise<JobView['counts']> {
  const counts: JobView['counts'] = {}
  for await (const views of targetViews(master, job))
    for (const { outcome } of views) counts[outcome] = (counts[outcome] ?? 0) + 1
  return counts
}
