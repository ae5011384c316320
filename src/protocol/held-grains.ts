// What masters store about the grains that choose a minion's pillar.
import * as v from 'valibot'
import { Bytes, Count } from './names.ts'

/** The grains from which a minion's pillar is chosen. */
export const AcceptedGrains = v.object({
  /** Of two records for one minion, every master keeps the higher. */
  rank: Count,
  grains: Bytes,
  /** By grain: when a job or an operator last set it. Earlier jobs can no longer justify a change to it. */
  setAtMs: v.array(v.tuple([v.string(), Count])),
  /** The digests of the changes that an operator has refused. */
  refused: v.array(v.string()),
})
export type AcceptedGrains = v.InferOutput<typeof AcceptedGrains>

/** One minion's changes of grains that would give it other pillar, and that wait for an operator. */
export const WaitingGrains = v.array(
  v.object({
    /** The encoded `[name, value]`, or `[name]` for a grain that is gone. */
    change: Bytes,
    /** The environment whose pillar it would change. */
    pillarenv: v.nullable(v.string()),
    refused: v.boolean(),
  }),
)
export type WaitingGrains = v.InferOutput<typeof WaitingGrains>
