import type { Clock } from './clock.ts'
import { TIMER_MAX_MS } from './duration.ts'

/** The real clock. Stopping it calls off every timer, which is what stops all of an agent's parts. */
export class SystemClock implements Clock {
  readonly #cancels = new Set<() => void>()
  #stopped = false

  now(): number {
    return performance.now()
  }

  wall(): number {
    return Date.now()
  }

  after(delayMs: number, action: () => void): () => void {
    if (this.#stopped) return () => {}
    const dueMs = this.now() + delayMs
    let immediate: NodeJS.Immediate | undefined
    let timer: NodeJS.Timeout | undefined
    const cancel = (): void => {
      clearImmediate(immediate)
      clearTimeout(timer)
      this.#cancels.delete(cancel)
    }
    // Node rounds its timers, so one can fire a moment early.
    const check = (): void => {
      const leftMs = dueMs - this.now()
      if (leftMs > 0) {
        timer = setTimeout(check, Math.min(TIMER_MAX_MS, Math.ceil(leftMs)))
        return
      }
      this.#cancels.delete(cancel)
      action()
    }
    if (delayMs < 1) immediate = setImmediate(check)
    else timer = setTimeout(check, Math.min(TIMER_MAX_MS, delayMs))
    this.#cancels.add(cancel)
    return cancel
  }

  stop(): void {
    this.#stopped = true
    for (const cancel of this.#cancels) cancel()
  }
}
