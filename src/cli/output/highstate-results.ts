// The return of a state run, made fit for a terminal.
import { readStateReturns, type StateReturn } from '../../protocol/state-returns.ts'
import type { Value } from '../../value/value.ts'
import { inertLine } from './inert.ts'

/** `id`, `name` and `fun` have their control characters escaped. */
export type ShownState = StateReturn

export const VERDICT_COLOURS = { failed: 'red', 'would change': 'yellow', changed: 'cyan', clean: 'green' } as const

export function readStates(value: Value): ShownState[] | null {
  const shown = (state: StateReturn): ShownState => ({
    ...state,
    id: inertLine(state.id),
    name: inertLine(state.name),
    fun: inertLine(state.fun),
  })
  return readStateReturns(value)?.map(shown) ?? null
}
