/** A rate with a burst, for each of many names. It needs no timer, and an idle name takes no memory. */
export class RateLimiter {
  readonly #burstMs: number
  /** By name: when all that it has spent will have been earned. */
  readonly #paidAtMs = new Map<string, number>()
  #sweptAtMs = 0

  /** An idle name may spend `burstMs` at once. */
  constructor(burstMs: number) {
    this.#burstMs = burstMs
  }

  /** Spends `costMs` of the name's time, or says that it has too little left. */
  spend(name: string, costMs: number, nowMs: number): boolean {
    if (nowMs - this.#sweptAtMs > this.#burstMs) {
      for (const [other, paidAtMs] of this.#paidAtMs) if (paidAtMs <= nowMs) this.#paidAtMs.delete(other)
      this.#sweptAtMs = nowMs
    }
    const paidAtMs = Math.max(nowMs, this.#paidAtMs.get(name) ?? nowMs) + costMs
    if (paidAtMs > nowMs + this.#burstMs) return false
    this.#paidAtMs.set(name, paidAtMs)
    return true
  }
}
