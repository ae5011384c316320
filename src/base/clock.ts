export interface Clock {
  /** Monotonic milliseconds. Every deadline counts on these. */
  now(): number
  /** Milliseconds since 1970. This clock may step, so no deadline counts on it. */
  wall(): number
  /** Returns a function that cancels the timer. A delay of 0 runs once the input at hand has been read. */
  after(delayMs: number, action: () => void): () => void
}

/** One timer that keeps the earliest of the times that it is given. */
export class Alarm {
  readonly #clock: Clock
  readonly #action: (lateMs: number) => void
  #atMs = Number.POSITIVE_INFINITY
  #cancel: (() => void) | undefined

  constructor(clock: Clock, action: (lateMs: number) => void) {
    this.#clock = clock
    this.#action = action
  }

  at(atMs: number): void {
    if (atMs >= this.#atMs) return
    this.clear()
    this.#atMs = atMs
    this.#cancel = this.#clock.after(Math.max(0, atMs - this.#clock.now()), () => {
      this.#atMs = Number.POSITIVE_INFINITY
      this.#cancel = undefined
      this.#action(this.#clock.now() - atMs)
    })
  }

  after(delayMs: number): void {
    this.at(this.#clock.now() + delayMs)
  }

  clear(): void {
    this.#cancel?.()
    this.#cancel = undefined
    this.#atMs = Number.POSITIVE_INFINITY
  }
}

export function every(clock: Clock, periodMs: number, action: () => void): void {
  clock.after(periodMs, () => {
    every(clock, periodMs, action)
    action()
  })
}

export function sleep(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.after(ms, resolve))
}
