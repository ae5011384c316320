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
  /** For a search. One request looks at a bounded part of the history. */
  end: v.optional(
    v.object({
      /** The `before` with which to go on, or null if no older job is left. */
      next: v.nullable(v.string()),
      /** Open jobs that fit the query but for having no problem yet. */
      undecided: v.array(v.string()),
    }),
  ),
})
export type JobsReply = v.InferOutput<typeof JobsReply>

/** What a retry would do now. */
export const RetryPlan = v.object({
  /** The hosts that it would run on, by id. */
  ids: v.array(v.string()),
  /** The hosts that are not ok, and that another retry served or is serving. Only with `again` are they among `ids`. */
  served: v.array(v.object({ id: v.string(), jid: v.string(), outcome: OutcomeName })),
  /** How many hosts it leaves out as they are lost. */
  lost: v.number(),
  /** The outcomes that `ids` have in the job that is retried. */
  counts: OutcomeCounts,
  /** Of the keys of `ids`, and of their outcomes here and in other retries. */
  digests: v.object({ hosts: v.string(), outcomes: v.string() }),
})
export type RetryPlan = v.InferOutput<typeof RetryPlan>
