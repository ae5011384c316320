import * as v from 'valibot'
import { returnersOf } from '../../jobs/master/masked-jobs.ts'
import { jobView, requireJob, storedJobs, targetReplies, targetViews } from '../../jobs/requests/views.ts'
import { Watch } from '../../jobs/requests/watch.ts'
import { ownAnswers } from '../../jobs/requests/whole-answers.ts'
import { AnswerKey, JOB_REPLIES } from '../../protocol/control/fleet-requests.ts'
import { tagged } from '../../protocol/control/rpc.ts'
import type { JobView } from '../../protocol/control/views.ts'
import { Count, Jid } from '../../protocol/names.ts'
import { always, defineRpc, seesJob } from '../rpc.ts'
import { JobQuery, JobsReply } from './protocol.ts'
import { recentView, showRecent } from './recent.ts'

/** Lists jobs, newest first. */
export const listJobs = defineRpc({
  request: tagged('job-list', { limit: Count, query: v.optional(JobQuery) }),
  replies: [JobsReply],
  allow: { owner: always, user: always },
  async *master({ limit, query }, { master, caller: { permissions } }) {
    if (query) return yield await (await import('./search.ts')).searchJobs(master, query, limit, permissions)
    const jobs: JobView[] = []
    for await (const stored of storedJobs(master)) {
      if (jobs.length >= limit) break
      if (await permissions.seesJob(stored.job.jid)) jobs.push(await jobView(master, stored))
    }
    yield { type: 'jobs', jobs }
  },
  *host({ limit }, { node }) {
    yield { type: 'jobs', jobs: (node.minion?.recent.list() ?? []).slice(0, limit).map((job) => recentView(node, job)) }
  },
})

/** Replies with `job`, then `targets` in the order of their ids. */
export const showJob = defineRpc({
  request: tagged('job-show', { jid: Jid }),
  replies: JOB_REPLIES,
  allow: { owner: always, user: seesJob },
  async *master({ jid }, { master }) {
    const stored = await requireJob(master, jid)
    const { timeoutMs, deliverWithinMs } = stored.job
    const returners = returnersOf(stored.job)
    // The default timeout is reported as null: it grows with a job's size, and an explicit one does not.
    const named = timeoutMs === master.settings.timeoutMs ? null : timeoutMs
    const terms = { timeoutMs: named, deliverWithinMs, ...(returners && { returners }) }
    const isOwn = master.jobControl.commands(master.membership.key, stored.job)
    yield {
      type: 'job',
      job: { ...(await jobView(master, stored)), terms, ...(!isOwn && { beyondSite: true as const }) },
    }
    for await (const views of targetViews(master, stored.job)) yield* targetReplies(views)
  },
  host: ({ jid }, { node, signal }) => showRecent(node, jid, false, signal),
})

/** Replies as `exec` does, beginning with the present state of every target. */
export const watchJob = defineRpc({
  request: tagged('job-watch', { jid: Jid, stream: v.boolean(), answerKey: AnswerKey }),
  replies: JOB_REPLIES,
  allow: { owner: always, user: seesJob },
  async *master({ jid, stream, answerKey }, { master, signal }) {
    const stored = await requireJob(master, jid)
    const { job, progress } = stored
    const watch = new Watch(master, job, stream, ownAnswers(job.calls, answerKey))
    try {
      yield { type: 'job', job: await jobView(master, stored) }
      if (stream && !master.issuer.steer(jid, (dispatch, nowMs) => dispatch.stream(nowMs)) && progress.open)
        yield { type: 'notice', text: `output streams only to master ${job.issuerId}, which runs this job` }
      yield* watch.stored(progress)
      yield* watch.changes(signal)
    } finally {
      watch.close()
    }
  },
  host: ({ jid }, { node, signal }) => showRecent(node, jid, true, signal),
})
