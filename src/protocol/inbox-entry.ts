// What a minion keeps on disk about a job.
import * as v from 'valibot'
import { Bytes, Count, Jid, Key, Milliseconds } from './names.ts'
import { Envelope, Nonce, Report } from './statements.ts'

const common = { jid: Jid, issuer: Key, windowMs: Count }

export const InboxEntry = v.variant('state', [
  v.object({
    ...common,
    state: v.literal('started'),
    /** Set by a job that expects the agent to restart, and is to go on afterwards. */
    resume: v.nullable(v.object({ envelope: Envelope, note: Bytes })),
  }),
  /** A result, or the tombstone of a job that never started. */
  v.object({
    ...common,
    state: v.literal('finished'),
    report: Report,
    /** No other final report of the job can ever leave this host, so any master may take it and show it. */
    sole: v.boolean(),
  }),
  /** Acknowledged by its issuer, and kept until no envelope of it can be valid: past `untilMs` on that boot's clock. */
  v.object({ ...common, state: v.literal('settled'), boot: Nonce, untilMs: Milliseconds }),
])
export type InboxEntry = v.InferOutput<typeof InboxEntry>

/** A job as the minion itself shows it in `job list` and `why`: no arguments, and only a short result. */
export const RecentJob = v.object({
  issuer: Key,
  functions: v.array(v.string()),
  user: v.string(),
  atMs: Count,
  report: Report,
})
export type RecentJob = v.InferOutput<typeof RecentJob>
