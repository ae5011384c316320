import type { RunnerContext } from '../runners/context.ts'
import type { Orchestrator } from './orchestrator.ts'

export function orchestratorFor({ master, wheel, notice }: RunnerContext): Orchestrator {
  const since = master.events.cursor
  return {
    spentEvents: new Set(),
    wheel,
    async *events(matches, until) {
      for await (const { events, gap } of master.events.read({ since, follow: true, matches }, until)) {
        if (gap) notice(gap)
        yield* events
      }
    },
  }
}
