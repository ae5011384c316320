import { declarer } from '../functions/declare.ts'
import type { MasterContext } from '../jobs/master/context.ts'
import type { Permissions } from '../protocol/control/caller.ts'
import type { Call } from '../protocol/job.ts'
import type { Value } from '../value/value.ts'

export interface RunnerContext {
  master: MasterContext
  /** Who called it: the `user` of the request. The jobs that it starts are recorded under this name. */
  user: string
  /** The minion that passed the request on, whose word `user` then is. */
  from: string | null
  jid: string
  /** How many reactions and jobs lie between an operator and this call. */
  depth: number
  signal: AbortSignal
  permissions: Permissions
  /** The caller's, unless a rule names this very runner: then its steps have the master's rights. */
  stepPermissions: Permissions
  /** Masked in its events: those of its arguments, and any that it adds. */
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
