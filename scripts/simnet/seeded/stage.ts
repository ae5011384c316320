import { Dice } from './dice.ts'
import type { Tally } from './tally.ts'
import { Timeline } from './timeline.ts'

/** A broken promise, as opposed to a crash. */
export class Violation extends Error {}

/** What all parts of one history share. */
export class Stage {
  readonly timeline = new Timeline()
  readonly dice: Dice
  readonly tally: Tally
  /** Writes a line of the transcript. Undefined unless one is wanted, so that `say?.(...)` then costs nothing. */
  readonly say: ((who: string, text: string) => void) | undefined
  /** While this is set, gossip and relays misbehave. */
  stormy = false

  constructor(seed: number, tally: Tally, print?: (line: string) => void) {
    this.dice = new Dice(seed)
    this.tally = tally
    this.say =
      print && ((who, text) => print(`${(this.nowMs / 1000).toFixed(3).padStart(8)}  ${who.padEnd(10)} ${text}`))
  }

  get nowMs(): number {
    return this.timeline.nowMs
  }

  /** Ends the history. It does not throw, since the agent's code is often the caller, and might catch it. */
  violate(text: string): void {
    this.timeline.fail(new Violation(text))
  }
}
