// How a retry is linked to the jobs before it.
import * as v from 'valibot'
import { Jid } from './names.ts'
import type { Counts, Outcome } from './outcome.ts'

export const RetryLink = v.object({
  /** The job that the operator named. */
  of: Jid,
  /** The job that began the family: it, its retries, and theirs. */
  first: Jid,
  /** The family's retries that the issuer knew of when it chose the targets. Masters' clocks cannot give this order. */
  after: v.array(Jid),
  /** The operator asked for the hosts that other retries served too. */
  again: v.boolean(),
})
export type RetryLink = v.InferOutput<typeof RetryLink>

/** What a retry would do now. */
export interface RetryPlan {
  /** The hosts that it would run on, by id. */
  ids: string[]
  /** The hosts that are not ok, and that another retry served or is serving. Only with `again` are they among `ids`. */
  served: { id: string; jid: string; outcome: Outcome }[]
  /** How many hosts it leaves out as they are lost. */
  lost: number
  /** The outcomes that `ids` have in the job that is retried. */
  counts: Counts
  /** Of the keys of `ids`, and of their outcomes here and in other retries. */
  digests: { hosts: string; outcomes: string }
}
