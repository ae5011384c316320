import type { Guard } from '../../core/access.ts'
import { declarer } from '../../core/declare.ts'
import type { Master } from '../master/master.ts'

export interface RunnerContext {
  master: Master
  /** Who called it: the `user` of the request. The jobs that it starts are recorded under this name. */
  user: string
  jid: string
  /** How many reactions and jobs lie between an operator and this call. */
  depth: number
  signal: AbortSignal
  /** Set for a user whose rights are limited. */
  guard?: Guard
  /** Tells the operator something beside the result. */
  notice(text: string): void
  /** Prints on the operator's standard output, and waits for a slow one. */
  print(text: string): Promise<void>
  /** Fails the runner, though it goes on to return a value. */
  fail(): void
}

export const declare = declarer<RunnerContext>()
