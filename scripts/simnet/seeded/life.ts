import type { Timeline } from './timeline.ts'

/** One run of an agent's process. All that it is woken for goes through here, and so waits or ends with it. */
export class Life {
  readonly bornMs: number
  alive = true
  /** A master then waits for its peers before its jobs go on. */
  isAfterReboot = false
  /** How far its monotonic clock is behind, by the end of its suspensions. */
  lostMs = 0
  readonly #timeline: Timeline
  readonly #pauses: { fromMs: number; untilMs: number }[] = []

  constructor(timeline: Timeline) {
    this.#timeline = timeline
    this.bornMs = timeline.nowMs
  }

  after(delayMs: number, action: () => void): () => void {
    const dueMs = this.#ownMs() + delayMs
    const wake = (): void => {
      if (!this.alive) return
      const leftMs = Math.max(this.#pauseLeftMs(), dueMs - this.#ownMs())
      if (leftMs > 0) cancel = this.#timeline.after(leftMs, wake)
      else action()
    }
    let cancel = this.#timeline.after(delayMs, wake)
    return () => cancel()
  }

  pause(forMs: number): void {
    const { nowMs } = this.#timeline
    if (this.#pauseLeftMs() <= 0) this.#pauses.push({ fromMs: nowMs, untilMs: nowMs + forMs })
  }

  /** A pause that its clock does not count. */
  suspend(forMs: number): void {
    this.pause(forMs)
    this.lostMs += forMs
  }

  /** How much of the time since `sinceMs` it has spent paused. */
  pausedMs(sinceMs: number): number {
    return this.#pauses.reduce((sum, { fromMs, untilMs }) => sum + Math.max(0, untilMs - Math.max(fromMs, sinceMs)), 0)
  }

  get isPaused(): boolean {
    return this.#pauseLeftMs() > 0
  }

  #ownMs(): number {
    return this.#timeline.nowMs - this.lostMs
  }

  #pauseLeftMs(): number {
    return (this.#pauses.at(-1)?.untilMs ?? 0) - this.#timeline.nowMs
  }
}
