// Plans a job, and issues it. A `caller` is the minion that asks, or null for anyone on this master.

import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { ruleTarget } from '../../fleet/rule-target.ts'
import type { AskingMinion, Permissions } from '../../protocol/control/caller.ts'
import type { FleetRequestOf, JobReply } from '../../protocol/control/fleet-requests.ts'
import type { Submission } from '../../protocol/job.ts'
import type { Grant } from '../../protocol/records.ts'
import type { MasterContext } from '../master/context.ts'
import { refuseMasks } from '../master/masked-jobs.ts'
import { checkTargets, coveredBy, permitsOf, rulesFor } from '../master/peer-rules.ts'
import { type JobPlan, type Matches, type ResolveOptions, withinRights } from '../master/selection.ts'
import { blankProgress } from '../rows.ts'
import { jobView } from './views.ts'
import { Watch } from './watch.ts'
import { withWholeAnswers } from './whole-answers.ts'

type Services = Pick<
  MasterContext,
  | 'bulk'
  | 'clock'
  | 'hooks'
  | 'hub'
  | 'issuer'
  | 'jobControl'
  | 'jobStore'
  | 'journal'
  | 'membership'
  | 'presenceTracker'
  | 'reportReceiver'
  | 'retries'
  | 'selection'
  | 'settings'
  | 'startedMs'
  | 'tables'
>

/** Resolves to the job's replies once the job is on the disk. They must be read, since they hold a watch open. */
export async function issue(
  master: Services,
  { job: planned, rows, notices }: JobPlan,
  { user, depth, detach, stream, ...asker }: Omit<FleetRequestOf<'exec'>, 'type' | 'submission'>,
  caller: AskingMinion | null,
  signal: AbortSignal,
): Promise<AsyncIterable<JobReply> | JobReply[]> {
  const told = notices.map((text): JobReply => ({ type: 'notice', text }))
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
  async function* replies(): AsyncIterable<JobReply> {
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
  master: Services,
  submission: Submission,
  caller: AskingMinion | null,
  signal: AbortSignal,
  permissions: Permissions,
): Promise<JobPlan> {
  master.membership.authority()
  master.hooks.checkReturners(submission.returners ?? [])
  refuseMasks(submission.calls)
  const git = await master.bulk?.revisions?.forJob(submission.calls, signal)
  permissions.admitTarget(submission.target)
  const matches = await resolve(master, submission, caller, {
    pillar: !caller,
    within: withinRights(permissions),
    signal,
  })
  permissions.admit(
    submission.calls,
    matches.minions.map(({ id }) => id),
  )
  const plan = master.selection.plan(submission, matches)
  return git ? { ...plan, job: { ...plan.job, git } } : plan
}

async function resolve(
  { membership, settings, selection }: Services,
  { target, calls }: Submission,
  caller: AskingMinion | null,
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
  // Functions are checked first, so that a minion with no rights learns nothing of the fleet and costs no matching.
  for (const question of questions) rulesFor(question)
  // A rule's target is written by the operator, and so may read the pillar.
  const selectAmong = (among: Grant[]) => async (expression: string) =>
    (await selection.resolve(ruleTarget(expression), { pillar: true, among, signal: options.signal })).minions
  const within = (all: Grant[]) => coveredBy(permitsOf(settings.peer, caller.grant.id), selectAmong(all))
  const matches = await selection.resolve(target, { ...options, within })
  for (const question of questions) await checkTargets(question, matches.minions, selectAmong(matches.minions))
  return matches
}
