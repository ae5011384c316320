interface Event {
  atMs: number
  order: number
  action: (() => void) | null
}

/** So many events without the time moving on mean that something spins. */
const EVENTS_AT_ONCE_MAX = 20_000

/** Virtual time, in whole milliseconds. It jumps from one event to the next. */
export class Timeline {
  nowMs = 0
  /** What ended the history, if anything has. */
  failure: Error | null = null
  readonly #heap: Event[] = []
  #order = 0
  #atOnce = 0

  /** Returns what calls it off. */
  after(delayMs: number, action: () => void): () => void {
    const event: Event = { atMs: this.nowMs + Math.ceil(delayMs), order: this.#order++, action }
    const heap = this.#heap
    let at = heap.length
    for (let parent = heap[(at - 1) >> 1]; parent && precedes(event, parent); parent = heap[(at - 1) >> 1]) {
      heap[at] = parent
      at = (at - 1) >> 1
      if (at === 0) break
    }
    heap[at] = event
    return () => {
      event.action = null
    }
  }

  fail(error: unknown): void {
    this.failure ??= error instanceof Error ? error : new Error(String(error))
  }

  /** Every promise that an event resolves has run its course before the next event. Rejects on a failure. */
  run(forMs: number): Promise<void> {
    const endMs = this.nowMs + forMs
    return new Promise((resolve, reject) => {
      // A tick that a microtask asks for comes once no microtask is left, and costs far less than `setImmediate`.
      const later = (): void => process.nextTick(step)
      const step = (): void => {
        if (this.failure) reject(this.failure)
        else if (this.#step(endMs)) void Promise.resolve().then(later)
        else resolve()
      }
      void Promise.resolve().then(later)
    })
  }

  #step(endMs: number): boolean {
    for (let event = this.#heap[0]; event && event.atMs <= endMs; event = this.#heap[0]) {
      this.#dropFirst()
      if (!event.action) continue
      this.#atOnce = event.atMs === this.nowMs ? this.#atOnce + 1 : 0
      this.nowMs = event.atMs
      try {
        if (this.#atOnce > EVENTS_AT_ONCE_MAX) throw new Error('an agent spins: events come, and no time passes')
        event.action()
      } catch (error) {
        this.fail(error)
      }
      return true
    }
    this.nowMs = endMs
    return false
  }

  #dropFirst(): void {
    const heap = this.#heap
    const last = heap.pop()
    if (!last || heap.length === 0) return
    for (let at = 0; ; ) {
      const left = heap[2 * at + 1]
      const right = heap[2 * at + 2]
      const child = left && right && precedes(right, left) ? right : left
      if (!child || !precedes(child, last)) {
        heap[at] = last
        return
      }
      heap[at] = child
      at = 2 * at + (child === left ? 1 : 2)
    }
  }
}

function precedes(a: Event, b: Event): boolean {
  return a.atMs < b.atMs || (a.atMs === b.atMs && a.order < b.order)
}
