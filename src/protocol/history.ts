// A job as masters store and share it.

import * as v from 'valibot'
import { Call, Rollout, Target } from './job.ts'
import { Count, Jid, Key, Milliseconds, Name } from './names.ts'
import { OUTCOMES } from './outcome.ts'
import { RetryLink } from './retry.ts'
import { Revision } from './revision.ts'
import { Signed } from './statements.ts'

/** What was submitted. It never changes. */
export const Job = v.object({
  jid: Jid,
  issuer: Key,
  issuerId: Name,
  target: Target,
  calls: v.array(Call),
  /** Secrets in `calls` are masked, so they must not be sent. Only the issuer has the true ones. */
  masked: v.optional(v.literal(true)),
  user: v.string(),
  origin: v.nullable(Name),
  depth: Count,
  submittedAtMs: Count,
  timeoutMs: Count,
  /** How much later than `timeoutMs` a large job with the default deadline may still start. */
  fanOutMs: v.optional(Count),
  deliverWithinMs: v.nullable(Count),
  rollout: v.nullable(Rollout),
  git: v.optional(Revision),
  retry: v.optional(RetryLink),
  /** How many targets each site has. Unknown ids count under null. */
  sites: v.array(v.tuple([v.nullable(Name), Count])),
  /** The returners that it asked for, beside those that take every job. */
  returners: v.optional(v.array(v.string())),
  /** Set for a run of a minion's schedule. Its issuer only gave it the jid, and any master may have stored it first. */
  scheduled: v.optional(v.object({ name: v.string(), numbering: Signed })),
})
export type Job = v.InferOutput<typeof Job>

export function targetCount(job: Job, site?: string): number {
  return job.sites.reduce((sum, [name, count]) => (site === undefined || name === site ? sum + count : sum), 0)
}

/** The state of a job as a whole, as its issuer counts it. */
export const Progress = v.object({
  revision: Count,
  /** How long the issuer has run since the submission. Deadlines count on this, so they survive a restart. */
  ageMs: Milliseconds,
  counts: v.record(v.picklist(OUTCOMES), Count),
  open: v.boolean(),
  paused: v.boolean(),
  /** For a rollout's `falseFails` and `mayFail`: how many `ok` targets count as failures, and how many failures do not. */
  falses: v.optional(Count),
  excused: v.optional(Count),
  /** How often it has been paused or resumed. */
  steers: Count,
  /** Each cancel covers one site, or all sites if `site` is null. */
  cancels: v.array(v.object({ site: v.nullable(Name), reason: v.string() })),
  /** About how much of this master's store the job takes. */
  bytes: Count,
  /** When this master last stored a change to the job, which is when its retention begins. */
  storedAtMs: v.optional(Milliseconds),
})
export type Progress = v.InferOutput<typeof Progress>

/** One target of a job. */
export const Row = v.object({
  id: v.string(),
  /** Null, as is the site, for an id that the fleet does not know. */
  key: v.nullable(Key),
  site: v.nullable(Name),
  outcome: v.picklist(OUTCOMES),
  reason: v.nullable(v.string()),
  /** The issuer counts a row's revisions from 1. A result that another master took has 0. */
  revision: Count,
  /** Whether the issuer still expects a report. Only a row that is lost for good is neither open nor final. */
  open: v.boolean(),
  /** The job's `ageMs` at which a sent job can no longer start, or a held one is given up. Null before its turn. */
  dueMs: v.nullable(Milliseconds),
  /** Lost for so long that its rollout has gone on without it. */
  abandoned: v.boolean(),
  report: v.nullable(Signed),
  via: v.array(v.string()),
})
export type Row = v.InferOutput<typeof Row>

export function rowBytes(row: Row): number {
  return 300 + (row.report?.body.length ?? 0)
}

/** One write in a master's feed, from which the other masters catch up. */
export const FeedEntry = v.object({
  jid: Jid,
  withJob: v.boolean(),
  rows: v.array(v.tuple([v.string(), Count])),
})
export type FeedEntry = v.InferOutput<typeof FeedEntry>

/** A feed entry, with the records that it names. */
export const Change = v.object({
  origin: Key,
  serial: Count,
  jid: Jid,
  job: v.nullable(Job),
  progress: v.nullable(Progress),
  rows: v.array(Row),
})
export type Change = v.InferOutput<typeof Change>

/** What is to be stored of one job. */
export interface Update {
  job: Job
  /** Whether the job itself is new here. */
  isNew: boolean
  progress: Progress | null
  rows: Row[]
}
