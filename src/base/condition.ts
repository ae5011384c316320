import type { Clock } from './clock.ts'

/** Wakes whoever waits for something to change. A waiter checks its own condition again. */
export class Condition {
  readonly #clock: Clock
  readonly #waiters = new Set<() => void>()

  constructor(clock: Clock) {
    this.#clock = clock
  }

  notify(): void {
    for (const wake of [...this.#waiters]) wake()
  }

  /** Resolves at the next `notify`, after `maxMs`, or when the signal fires. */
  wait(maxMs: number = Number.POSITIVE_INFINITY, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        cancel?.()
        signal?.removeEventListener('abort', wake)
        this.#waiters.delete(wake)
        resolve()
      }
      const cancel = Number.isFinite(maxMs) ? this.#clock.after(maxMs, wake) : undefined
      this.#waiters.add(wake)
      signal?.addEventListener('abort', wake)
      if (signal?.aborted) wake()
    })
  }

  /** Waits until the condition holds, for at most `maxMs`, and says whether it does. */
  async until(condition: () => boolean, maxMs: number, signal?: AbortSignal): Promise<boolean> {
    const endMs = this.#clock.now() + maxMs
    while (!condition() && !signal?.aborted && this.#clock.now() < endMs) {
      await this.wait(endMs - this.#clock.now(), signal)
    }
    return condition()
  }
}
