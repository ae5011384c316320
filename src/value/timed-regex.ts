// A user's regular expression, which cannot stall the agent wherever it is tested.
import { MusterError } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import { isTimed, withinTime } from '../base/time-limit.ts'
import { repr } from './python-text.ts'

/** Timing a match costs more than most matches do, so one that is sure to take fewer steps than this is not timed. */
const UNTIMED_MAX_STEPS = 10_000_000

/** When each pattern timed out. Each entry cost `regexMaxMs` of matching, so there are few. */
const stoppedAtMs = new Map<string, number>()

/** Only `test` is timed. Callers that search or replace must do so inside `withinTime`. */
export class TimedRegExp extends RegExp {
  readonly #written: string
  readonly #stepsAtMost: (textLength: number) => number

  static override get [Symbol.species](): RegExpConstructor {
    return RegExp
  }

  constructor(source: string, flags: string, written: string, stepsAtMost: (textLength: number) => number) {
    super(source, flags)
    this.#written = written
    this.#stepsAtMost = stepsAtMost
  }

  /** Throws a usage error in place of an answer that takes too long, so a rule that stalls allows nothing. */
  override test(text: string): boolean {
    if (isTimed() || this.#stepsAtMost(text.length) <= UNTIMED_MAX_STEPS) return super.test(text)
    const complaint = `matching ${repr(this.#written)} took over ${limits.regexMaxMs} ms; simplify it`
    for (const [pattern, atMs] of stoppedAtMs)
      if (performance.now() - atMs > limits.regexRestMs) stoppedAtMs.delete(pattern)
    // A pattern that has timed out is refused at once, since a stranger could send the same text again and again.
    if (stoppedAtMs.has(this.#written)) throw new MusterError('usage', complaint)
    try {
      return withinTime(limits.regexMaxMs, complaint, () => super.test(text))
    } catch (error) {
      if (error instanceof MusterError) stoppedAtMs.set(this.#written, performance.now())
      throw error
    }
  }
}
