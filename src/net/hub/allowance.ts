import { limits } from '../../base/limits.ts'

/** How many more keys with no grant may ask to enrol just now. */
export class Allowance {
  #left: number = limits.enrolmentsPerSecond
  #countedAtMs = 0

  spend(nowMs: number): boolean {
    const earned = ((nowMs - this.#countedAtMs) * limits.enrolmentsPerSecond) / 1000
    this.#left = Math.min(limits.enrolmentsPerSecond, this.#left + earned)
    this.#countedAtMs = nowMs
    if (this.#left < 1) return false
    this.#left--
    return true
  }
}
