// Searches of a master's job history, and plans of retries.

import * as v from 'valibot'
import { limits } from '../../base/limits.ts'
import { tagged } from '../../protocol/control/rpc.ts'
import { JobView, OutcomeCounts, OutcomeName } from '../../protocol/control/views.ts'
import { Jid } from '../../protocol/names.ts'

export const JobQuery = v.object({
  /** Each word must be in the job's id, command, target or user, in any case. */
  text: v.pipe(v.string(), v.maxLength(limits.jobSearchMaxChars)),
  /** Only jobs that still have a target that is not final. */
  open: v.boolean(),
  /** Only rollouts that are paused. */
  paused: v.boolean(),
  /** Only jobs that have a target with a problem. */
  troubled: v.boolean(),
  /** Only jobs older than this one. */
  before: v.nullable(Jid),
  /** Only these jobs. */
  among: v.nullable(v.pipe(v.array(Jid), v.maxLength(limits.jobsSearchedAtOnce))),
})
export type JobQuery = v.InferOutput<typeof JobQuery>

export const JobsReply = tagged('jobs', {
  jobs: v.array(JobView),
  /** Only for a search, since one request covers a bounded part of the history. */
  end: v.optional(
    v.object({
      /** The `before` with which to go on, or null if no older job is left. */
      next: v.nullable(v.string()),
      /** Open jobs that match the query except that they have no problem yet. */
      undecided: v.array(v.string()),
    }),
  ),
})
export type JobsReply = v.InferOutput<typeof JobsReply>

/** What a retry would do now. */
export const RetryPlan = v.object({
  /** The ids of the hosts that the retry would run on. */
  ids: v.array(v.string()),
  /** Hosts that are not ok, and that another retry ran on or is running on. Only `again` puts them in `ids`. */
  served: v.array(v.object({ id: v.string(), jid: v.string(), outcome: OutcomeName })),
  /** How many hosts are left out because they are `lost`. */
  lost: v.number(),
  /** The outcomes that `ids` have in the job that is retried. */
  counts: OutcomeCounts,
  /** Digests of the keys of `ids`, and of their outcomes in this job and its other retries. */
  digests: v.object({ hosts: v.string(), outcomes: v.string() }),
})
export type RetryPlan = v.InferOutput<typeof RetryPlan>
