// A master's answers to `job retry`.

import * as v from 'valibot'
import { groupBy } from '../../base/batches.ts'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { plural } from '../../base/plural.ts'
import { readStatement } from '../../fleet/signing.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { returnersOf } from '../../jobs/master/masked-jobs.ts'
import { firstOf } from '../../jobs/master/retries.ts'
import { unmaskedJob } from '../../jobs/master/true-arguments.ts'
import { digestOf, hostsDigest, requireSameHosts } from '../../jobs/requests/confirmation.ts'
import { issue, planJob } from '../../jobs/requests/submit.ts'
import { requireJob, targetViews } from '../../jobs/requests/views.ts'
import { inTurnOrder } from '../../jobs/turn-order.ts'
import { ExecRequest, JOB_REPLIES } from '../../protocol/control/fleet-requests.ts'
import { tagged } from '../../protocol/control/rpc.ts'
import type { Job, Row } from '../../protocol/history.ts'
import type { Submission } from '../../protocol/job.ts'
import { Jid } from '../../protocol/names.ts'
import { countOutcomes, isFinal, type Outcome } from '../../protocol/outcome.ts'
import { always, defineRpc, seesJob } from '../rpc.ts'
import { RetryPlan } from './protocol.ts'

type Services = Pick<
  MasterContext,
  | 'clock'
  | 'hub'
  | 'jobControl'
  | 'jobStore'
  | 'membership'
  | 'presenceTracker'
  | 'retries'
  | 'selection'
  | 'startedMs'
  | 'tables'
>

const Choices = v.object({
  jid: Jid,
  includeLost: v.boolean(),
  /** Includes the hosts that another retry ran on or is running on. */
  again: v.optional(v.boolean()),
})
type Choices = v.InferOutput<typeof Choices>

/** What `job-retry` would do now. */
export const previewRetry = defineRpc({
  request: tagged('job-retry-plan', Choices.entries),
  replies: [tagged('retry-plan', { plan: RetryPlan })],
  allow: { owner: always, user: seesJob },
  async *master(request, { master, caller: { permissions } }) {
    const { job, plan } = await planRetry(master, request)
    if (plan.ids.length > 0 && permissions.isLimited)
      permissions.admit((await unmaskedJob(master, job)).calls, plan.ids)
    yield { type: 'retry-plan', plan }
  },
})

/** Starts a retry as a new job, and replies as `exec` does. */
export const retryJob = defineRpc({
  request: tagged('job-retry', {
    ...Choices.entries,
    /** The digests of the plan that the operator confirmed. If either differs now, nothing runs. */
    shown: v.optional(RetryPlan.entries.digests),
    ...v.pick(ExecRequest, ['answerKey', 'user', 'detach', 'stream']).entries,
  }),
  replies: JOB_REPLIES,
  allow: { owner: always, user: seesJob },
  refusal: ({ jid }) => ({ action: 'job.retry', jid }),
  awaitsResult: () => true,
  async *master(request, { master, caller: { permissions }, signal }) {
    const { user, again = false, shown } = request
    yield* await master.retries.inTurn(async () => {
      const { job, plan, known } = await planRetry(master, request)
      const { ids } = plan
      if (shown) requireSameOutcomes(shown.outcomes, plan)
      const notices = leftOut(plan, again)
      if (ids.length === 0)
        throw new MusterError('unavailable', [`job ${job.jid} has no target to retry`, ...notices].join('\n  '))
      if (known.length >= limits.retriesPerJobMax)
        throw new MusterError('unavailable', `job ${firstOf(job)} has had ${known.length} retries. Submit it anew.`)

      const planned = await planJob(
        master,
        submissionOf(await unmaskedJob(master, job), ids),
        null,
        signal,
        permissions,
      )
      if (shown) {
        // Checked again: a lost host's result may have arrived while planning waited for a git remote.
        requireSameOutcomes(shown.outcomes, (await planRetry(master, request)).plan)
        requireSameHosts(shown.hosts, planned.rows)
      }
      const retry = { of: job.jid, first: firstOf(job), after: known, again }
      master.hooks.audit({ user, action: 'job.retry', jid: job.jid, minions: ids })
      const linked = { job: { ...planned.job, retry }, rows: planned.rows, notices: [...notices, ...planned.notices] }
      return issue(master, linked, request, null, signal)
    })
  },
})

function requireSameOutcomes(shown: string, { digests }: RetryPlan): void {
  if (shown !== digests.outcomes)
    throw new MusterError(
      'unavailable',
      'nothing was run: since these hosts were shown, a result has come in or another retry has taken some. Look again.',
    )
}

/** `known` lists the other retries of the same original job that the plan takes into account. */
async function planRetry(
  master: Services,
  { jid, includeLost, again }: Choices,
): Promise<{ job: Job; plan: RetryPlan; known: string[] }> {
  const { job } = await requireJob(master, jid)
  const family = (await master.retries.family(job)).map((retry) => retry.jid)
  const earlier = new Set(job.retry?.after)
  const servedBy = new Map<string, RetryPlan['served'][number]>()
  for (const other of family.filter((each) => each !== jid)) {
    for await (const rows of master.jobStore.rows(other)) {
      // A retry that is older than this job counts only where it still runs: this job was planned knowing the rest.
      for (const { id, outcome } of rows.filter(earlier.has(other) ? isUnderWay : mayStart))
        servedBy.set(id, { id, jid: other, outcome })
    }
  }

  const plan: Pick<RetryPlan, 'served' | 'lost'> = { served: [], lost: 0 }
  const chosen: { id: string; outcome: Outcome }[] = []
  for await (const views of targetViews(master, job)) {
    for (const { id, outcome } of views) {
      if (outcome !== 'lost' && (outcome === 'ok' || !isFinal(outcome))) continue
      const served = servedBy.get(id)
      if (served) plan.served.push(served)
      if (served && !again) continue
      if (outcome === 'lost' && !includeLost) plan.lost++
      else chosen.push({ id, outcome })
    }
  }
  const ids = chosen.map(({ id }) => id)
  const wanted = new Set(ids)
  const digests = {
    hosts: hostsDigest(master.selection.minions().filter(({ id }) => wanted.has(id))),
    outcomes: digestOf(chosen.map((target) => [target, servedBy.get(target.id)])),
  }
  return {
    job,
    plan: { ...plan, ids, counts: countOutcomes(chosen), digests },
    known: [...new Set([...earlier, ...family])],
  }
}

function isUnderWay({ outcome }: Row): boolean {
  return !isFinal(outcome) && outcome !== 'lost'
}

/** Whether the job started on this target, or may have, or still may. */
function mayStart({ outcome, report }: Row): boolean {
  return !isFinal(outcome) || (report !== null && readStatement('report', report).started)
}

function leftOut({ served, lost }: RetryPlan, again: boolean): string[] {
  const lines = [...groupBy(again ? [] : served, ({ jid }) => jid)].map(([jid, hosts]) => {
    const verb = hosts.every(({ outcome }) => isFinal(outcome)) ? 'served' : 'is serving'
    const failed = hosts.some(({ outcome }) => isFinal(outcome) && outcome !== 'ok')
    const next = failed ? `To go on from there: muster job retry ${jid}` : `See: muster job show ${jid}`
    return `leaving out ${plural(hosts.length, 'host')} that retry ${jid} ${verb}, unless you give --again. ${next}`
  })
  return lost > 0 ? [...lines, `leaving out ${lost} lost, where the job may have run`] : lines
}

function submissionOf(job: Job, ids: string[]): Submission {
  const { calls, timeoutMs, deliverWithinMs, rollout } = job
  const hosts = inTurnOrder(
    job.target,
    ids.map((id) => ({ id })),
  )
  return {
    target: { type: 'list', expression: hosts.map(({ id }) => id).join(), delimiter: ':', site: null },
    calls,
    timeoutMs: job.fanOutMs ? null : timeoutMs,
    deliverWithinMs,
    rollout,
    subset: null,
    safeLimit: null,
    safeWindow: null,
    returners: returnersOf(job),
  }
}
