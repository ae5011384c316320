// How a retry is linked to the jobs before it.
import * as v from 'valibot'
import { Jid } from './names.ts'

export const RetryLink = v.object({
  /** The job that the operator named. */
  of: Jid,
  /** The original job. Together with its retries, and theirs, it makes a family. */
  first: Jid,
  /** The family's retries that the issuer knew of. Masters' clocks cannot give this order. */
  after: v.array(Jid),
  /** The operator asked for the hosts that other retries served too. */
  again: v.boolean(),
})
export type RetryLink = v.InferOutput<typeof RetryLink>
