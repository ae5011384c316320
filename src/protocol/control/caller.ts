import type { Key } from '../names.ts'
import type { Grant } from '../records.ts'

/** A minion that asks, and how deep in a chain of jobs it does so. */
export interface Caller {
  grant: Grant
  depth: number
  /** The way that its request came. */
  path: Key[]
  /** False only for a minion that predates sealing. */
  sealed: boolean
}
