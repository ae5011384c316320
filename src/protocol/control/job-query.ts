// A search of a master's job history.
import * as v from 'valibot'
import { limits } from '../../base/limits.ts'
import { Jid } from '../names.ts'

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

/** One request looks at a bounded part of the history. */
export interface SearchEnd {
  /** The `before` with which to go on, or null if no older job is left. */
  next: string | null
  /** Open jobs that fit the query but for having no problem yet. */
  undecided: string[]
}
