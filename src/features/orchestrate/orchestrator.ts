import { MusterError } from '../../base/errors.ts'
import type { FunctionContext } from '../../modules/context.ts'
import type { Events, FleetEvent } from '../events/index.ts'
import type { RunnerContext } from '../runner.ts'
/** What the steps of an orchestration may ask of their master, and no minion may. */
export class Orchestrator {
  readonly wheel: RunnerContext['wheel']
  /** The events that have ended a wait, and so cannot end another, each as its id and the awaited name. */
  readonly spentEvents = new Set<string>()
  readonly #bus: Events
  readonly #since: string
  readonly #notice: RunnerContext['notice']

  constructor(bus: Events, { wheel, notice }: Pick<RunnerContext, 'wheel' | 'notice'>) {
    this.wheel = wheel
    this.#bus = bus
    this.#since = bus.cursor
    this.#notice = notice
  }

  /** Yields the matching events since the orchestration began, and then new ones until the signal fires. */
  async *events(matches: (tag: string) => boolean, signal: AbortSignal): AsyncIterable<FleetEvent> {
    for await (const { events, gap } of this.#bus.read({ since: this.#since, follow: true, matches }, signal)) {
      if (gap) this.#notice(gap)
      yield* events
    }
  }
}

export function orchestratorOf({ parts }: FunctionContext, fun: string): Orchestrator {
  const found = parts?.find(Orchestrator)
  if (!found) throw new MusterError('usage', `${fun} works only on a master: muster run state.orchestrate`)
  return found
}
