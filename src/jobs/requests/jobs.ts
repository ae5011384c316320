// A master's answers to `exec` and `job`.

import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Guard } from '../../config/access-settings.ts'
import { ruleTarget } from '../../fleet/rule-target.ts'
import type { Caller } from '../../protocol/control/caller.ts'
import type { JobView, Reply, RequestOf } from '../../protocol/control/control.ts'
import type { Submission } from '../../protocol/job.ts'
import type { Grant } from '../../protocol/records.ts'
import type { MasterContext } from '../master/context.ts'
import { refuseMasks, returnersOf } from '../master/masked-jobs.ts'
import { checkTargets, coveredBy, permitsOf, rulesFor } from '../master/peer-rules.ts'
import { type Matches, type Plan, type ResolveOptions, withinRights } from '../master/selection.ts'
import { blankProgress } from '../rows.ts'
import { hostsDigest, requireSameHosts, requireUnsteered } from './confirmation.ts'
import { jobView, requireJob, storedJobs, targetReplies, targetViews } from './views.ts'
import { Watch } from './watch.ts'
import { ownAnswers, withWholeAnswers } from './whole-answers.ts'

/** `caller` is the minion that asks, or null for an operator on this master. */
export async function* exec(
  master: MasterContext,
  request: Omit<RequestOf<'exec'>, 'type'>,
  caller: Caller | null,
  signal: AbortSignal,
  guard?: Guard,
): AsyncIterable<Reply> {
  const plan = await planJob(master, request.submission, caller, signal, guard)
  if (request.shownHosts !== undefined) requireSameHosts(request.shownHosts, plan.rows)
  yield* await issue(master, plan, request, caller, signal)
}

/** Resolves once the job is on the disk, with the replies about it. They must be read, since they hold a watch. */
export async function issue(
  master: MasterContext,
  { job: planned, rows, notices }: Plan,
  { user, depth, detach, stream, ...asker }: Omit<RequestOf<'exec'>, 'type' | 'submission'>,
  caller: Caller | null,
  signal: AbortSignal,
): Promise<AsyncIterable<Reply> | Reply[]> {
  const told = notices.map((text): Reply => ({ type: 'notice', text }))
  if (rows.length === 0) return told

  const { calls, reveal } = withWholeAnswers(planned.calls, !detach, asker)
  const job = {
    ...planned,
    calls,
    jid: master.issuer.nextJid(),
    user,
    origin: caller?.grant.id ?? null,
    depth: caller?.depth ?? depth ?? 0,
  }
  const watch = new Watch(master, job, stream, reveal)
  await master.issuer.submit([{ job, rows }], stream && !detach).catch((error) => {
    watch.close()
    throw error
  })
  async function* replies(): AsyncIterable<Reply> {
    try {
      yield* told
      yield {
        type: 'job',
        job: await jobView(master, { job: watch.job, progress: watch.progress ?? blankProgress() }, []),
      }
      if (!detach) yield* watch.changes(signal)
    } finally {
      watch.close()
    }
  }
  return replies()
}

/** Throws for a job that may not be submitted. */
export async function planJob(
  master: MasterContext,
  submission: Submission,
  caller: Caller | null,
  signal: AbortSignal,
  guard?: Guard,
): Promise<Plan> {
  master.membership.authority()
  master.hooks.checkReturners(submission.returners ?? [])
  refuseMasks(submission.calls)
  const git = await master.bulk?.revisions?.forJob(submission.calls, signal)
  guard?.admitTarget(submission.target)
  const matches = await resolve(master, submission, caller, { pillar: !caller, within: withinRights(guard), signal })
  guard?.admit(
    submission.calls,
    matches.minions.map(({ id }) => id),
  )
  const plan = master.selection.plan(submission, matches)
  return git ? { ...plan, job: { ...plan.job, git } } : plan
}

async function resolve(
  { membership, settings, selection }: MasterContext,
  { target, calls }: Submission,
  caller: Caller | null,
  options: ResolveOptions,
): Promise<Matches> {
  if (!caller) return selection.resolve(target, options)
  if (caller.depth > limits.jobMaxDepth) {
    throw new MusterError('failed', `jobs may start jobs only ${limits.jobMaxDepth} deep, and this one would be deeper`)
  }
  const questions = calls.map((call) => ({
    section: 'peer' as const,
    rules: settings.peer,
    caller: caller.grant.id,
    master: membership.idOf(membership.key),
    call,
  }))
  // The functions come first, so that a minion with no rights learns nothing of the fleet and costs no matching.
  for (const question of questions) rulesFor(question)
  // A rule is the operator's own, and so may read the pillar.
  const selectAmong = (among: Grant[]) => async (expression: string) =>
    (await selection.resolve(ruleTarget(expression), { pillar: true, among, signal: options.signal })).minions
  const within = (all: Grant[]) => coveredBy(permitsOf(settings.peer, caller.grant.id), selectAmong(all))
  const matches = await selection.resolve(target, { ...options, within })
  for (const question of questions) await checkTargets(question, matches.minions, selectAmong(matches.minions))
  return matches
}

export async function* preview(
  master: MasterContext,
  { target, calls }: RequestOf<'preview'>,
  signal: AbortSignal,
  guard?: Guard,
): AsyncIterable<Reply> {
  const within = withinRights(guard)
  const { minions, strangers, notices } = await master.selection.resolve(target, { pillar: true, within, signal })
  const ids = minions.map(({ id }) => id).sort()
  if (calls) guard?.admit(calls, ids)
  for (const text of [...notices, ...strangers.map(({ id, reason }) => `${id}: ${reason}`)])
    yield { type: 'notice', text }
  // The digest must not tell whether a host that is hidden from the user matches.
  const visible = new Set(guard?.visible(ids) ?? ids)
  yield { type: 'matches', ids, digest: hostsDigest(minions.filter(({ id }) => visible.has(id))) }
}

export async function* listJobs(
  master: MasterContext,
  { limit }: RequestOf<'job-list'>,
  guard?: Guard,
): AsyncIterable<Reply> {
  const jobs: JobView[] = []
  for await (const stored of storedJobs(master)) {
    if (jobs.length >= limit) break
    if (!guard || (await guard.seesJob(stored.job.jid))) jobs.push(await jobView(master, stored))
  }
  yield { type: 'jobs', jobs }
}

export async function* showJob(master: MasterContext, { jid }: RequestOf<'job-show'>): AsyncIterable<Reply> {
  const stored = await requireJob(master, jid)
  const { timeoutMs, deliverWithinMs } = stored.job
  const returners = returnersOf(stored.job)
  // The default deadline grows with a job's size, which one that is named does not.
  const named = timeoutMs === master.settings.timeoutMs ? null : timeoutMs
  const terms = { timeoutMs: named, deliverWithinMs, ...(returners && { returners }) }
  const beyondSite = master.jobControl.commands(master.membership.key, stored.job) ? undefined : true
  yield { type: 'job', job: { ...(await jobView(master, stored)), terms, ...(beyondSite && { beyondSite }) } }
  for await (const views of targetViews(master, stored.job)) yield* targetReplies(views)
}

export async function* watchJob(
  master: MasterContext,
  { jid, stream, answerKey }: RequestOf<'job-watch'>,
  signal: AbortSignal,
): AsyncIterable<Reply> {
  const stored = await requireJob(master, jid)
  const { job, progress } = stored
  const watch = new Watch(master, job, stream, ownAnswers(job.calls, answerKey))
  try {
    yield { type: 'job', job: await jobView(master, stored) }
    if (stream && !master.issuer.steer(jid, (dispatch, nowMs) => dispatch.stream(nowMs)) && progress.open) {
      yield { type: 'notice', text: `output streams only to master ${job.issuerId}, which runs this job` }
    }
    yield* watch.stored(progress)
    yield* watch.changes(signal)
  } finally {
    watch.close()
  }
}

export async function* steerJob(
  master: MasterContext,
  { jid, action, user, shownSteers }: RequestOf<'job-steer'>,
  caller: Caller | null,
): AsyncIterable<Reply> {
  master.membership.authority()
  const { job, progress } = await requireJob(master, jid)
  if (caller && job.origin !== caller.grant.id)
    throw new MusterError('unavailable', `only a master, or the host that asked for it, may ${action} job ${jid}`)
  if (shownSteers !== undefined) requireUnsteered(shownSteers, jid, master.issuer.dispatchOf(jid)?.progress ?? progress)
  if (progress.open)
    master.hooks.audit({ user, action: `job.${action}`, jid, target: job.target.expression, from: caller?.grant.id })
  yield { type: 'notice', text: await master.jobControl.steer(job, progress, action, user) }
}
