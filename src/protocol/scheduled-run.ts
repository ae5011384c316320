// What a minion keeps on disk about a run of its schedule, until a master has it.
import * as v from 'valibot'
import { Report, ScheduledRun, Signed } from './statements.ts'

export const HeldRun = v.object({
  run: ScheduledRun,
  /** Null until the run has ended. */
  report: v.nullable(Report),
  numbering: v.nullable(Signed),
})
export type HeldRun = v.InferOutput<typeof HeldRun>
