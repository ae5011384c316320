import { declarer } from '../functions/declare.ts'
import type { MasterContext } from '../jobs/master/context.ts'
import type { Permissions } from '../protocol/control/caller.ts'
import type { Call } from '../protocol/job.ts'
import type { Value } from '../value/value.ts'

export interface RunnerContext {
  master: MasterContext
  /** The `user` of the request. Jobs that the runner starts are recorded under this name. */
  user: string
  /** The minion that passed the request on, if any. `user` is then only that minion's claim. */
  from: string | null
  jid: string
  /** How many reactions and jobs lie between an operator and this call. */
  depth: number
  signal: AbortSignal
  permissions: Permissions
  /** The rights of the runner's steps: the caller's, or the master's if a rule names this very runner. */
  stepPermissions: Permissions
  /** The secrets to mask in the call's events: those in its arguments, and any that the runner adds. */
  secrets: string[]
  /** Tells the operator something beside the result. */
  notice(text: string): void
  /** Prints on the operator's standard output, and waits for a slow one. */
  print(text: string): Promise<void>
  /** Fails the runner, though it goes on to return a value. */
  fail(): void
  /** Calls a wheel function for the same user, under a jid of its own. */
  wheel(call: Call): Promise<{ jid: string; value: Value; success: boolean }>
}

export const declare = declarer<RunnerContext>()
