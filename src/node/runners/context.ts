import { declarer } from '../../core/declare.ts'
import type { Master } from '../master/master.ts'

export interface RunnerContext {
  master: Master
  signal: AbortSignal
  /** Tells the operator something beside the result. */
  notice(text: string): void
}

export const declare = declarer<RunnerContext>()
