// What the steps of an orchestration may ask of their master, and no minion may.
import { MusterError } from '../../base/errors.ts'
import type { FunctionContext } from '../../modules/context.ts'
import type { Call } from '../../protocol/job.ts'
import type { Dict, Value } from '../../value/value.ts'

export interface Orchestrator {
  wheel(call: Call): Promise<{ jid: string; value: Value; success: boolean }>
  /** The events since the orchestration began whose tag matches, and then those to come, until the signal fires. */
  events(matches: (tag: string) => boolean, signal: AbortSignal): AsyncIterable<{ id: string; data: Dict }>
  /** The ids of the events that have ended a wait, and so end no other. */
  readonly spentEvents: Set<string>
}

/** By the signal of the orchestration, which every context within it shares. */
export const orchestrators = new WeakMap<AbortSignal, Orchestrator>()

export function orchestratorOf({ signal }: FunctionContext, fun: string): Orchestrator {
  const found = orchestrators.get(signal)
  if (!found) throw new MusterError('usage', `${fun} works only on a master: muster run state.orchestrate`)
  return found
}
