import type { Part } from '../../functions/parts.ts'
/** This runner follows the events until it is stopped, so nothing can wait for its end. */
export const ENDLESS_RUNNER = 'state.event'

export class RunningCalls implements Part {
  /** The runners and wheel functions that are under way, by jid. */
  readonly running = new Map<string, string>()

  isBusy(): boolean {
    return [...this.running.values()].some((fun) => fun !== ENDLESS_RUNNER)
  }
}

export const open = (): Part[] => [new RunningCalls()]
