// How an agent shows jobs and keys to its clients.

import * as v from 'valibot'
import { Call, Rollout, Submission, Target } from '../job.ts'
import { Bytes, Content, Key, Role } from '../names.ts'
import { OUTCOMES } from '../outcome.ts'
import { Revision } from '../revision.ts'

export const OutcomeName = v.picklist(OUTCOMES)
export const OutcomeCounts = v.record(OutcomeName, v.number())

export const JobView = v.object({
  jid: v.string(),
  target: Target,
  calls: v.array(Call),
  user: v.string(),
  /** The id of the master that dispatches it. */
  issuer: v.string(),
  /** The id of the minion that asked for it, if one did. */
  origin: v.nullable(v.string()),
  submittedAtMs: v.number(),
  targetCount: v.number(),
  rollout: v.nullable(Rollout),
  /** The job's deadlines and returners. Only a master gives them, and only for `job-show`. */
  terms: v.optional(v.pick(Submission, ['timeoutMs', 'deliverWithinMs', 'returners'])),
  /** The revision of the git remotes that the job reads. */
  git: v.optional(Revision),
  /** The jid of the job that this one retries. */
  retryOf: v.optional(v.string()),
  /** The jids of the jobs that retry this one, oldest first. Left out while there are none. */
  retries: v.optional(v.array(v.string())),
  /** The job has targets outside the answering site master's site, so it cannot pause it. Only for `job-show`. */
  beyondSite: v.optional(v.literal(true)),
  /** How often the job has been paused, resumed or cancelled. Left out until then. */
  steers: v.optional(v.number()),
  state: v.picklist(['active', 'paused', 'cancelling', 'done']),
  counts: OutcomeCounts,
})
export type JobView = v.InferOutput<typeof JobView>

/** One target of a job. It may be sent many times as it progresses, and the last view counts. */
export const TargetView = v.object({
  id: v.string(),
  /** Null for an id that the fleet does not know. */
  site: v.nullable(v.string()),
  outcome: OutcomeName,
  /** Targets with one cause, such as a relay that is cut off, have the very same reason. */
  reason: v.nullable(v.string()),
  /** The job waits under `--deliver-within` for this minion to come back, so clients do not wait for it. */
  held: v.boolean(),
  retcode: v.nullable(v.number()),
  /** The encoded return, or the output so far of a job that was stopped. */
  value: v.nullable(Bytes),
  /** Set if the return is large. `value` then only says so, and the `result` query gives the return. */
  spooled: v.optional(Content),
  /** With `whole`: the secrets in `value`, for the asker to mask in its own report. */
  secrets: v.optional(v.array(v.string())),
  durationMs: v.nullable(v.number()),
  /** The ids of the relays that the result came through, from the master down. */
  via: v.array(v.string()),
})
export type TargetView = v.InferOutput<typeof TargetView>

export const KeyView = v.object({
  key: Key,
  id: v.string(),
  /** `denied` claims an id that another key holds. Accepting it replaces the holder. */
  state: v.picklist(['accepted', 'pending', 'denied', 'rejected']),
  fingerprint: v.string(),
  roles: v.array(Role),
  site: v.string(),
  /** Whether this is the key of the master that answers. */
  local: v.boolean(),
})
export type KeyView = v.InferOutput<typeof KeyView>

/** One for each `--join` address and master that a host dials. */
export const UplinkView = v.object({ address: v.string(), linked: v.boolean(), detail: v.string() })
export type UplinkView = v.InferOutput<typeof UplinkView>
