import { append } from '../base/batches.ts'
import { limits } from '../base/limits.ts'

/** How many handshakes in a round go to strangers, however many members wait. */
const STRANGERS_LEAST = limits.handshakesPerRound / 4

/** The most connections that are accepted between two rounds. Accepting costs far less than a handshake. */
const ARRIVALS_PER_ROUND = 32 * limits.handshakesPerRound

type Start = () => void

/**
 * Paces handshakes: a few start in each round, and the agent's other work has the pause between two rounds. None holds
 * a slot, so one that stalls delays no other. The newest goes first, since the oldest is about to give up.
 */
export class HandshakePacer {
  readonly #members: Start[] = []
  /** By source, in the order in which the sources are served. */
  readonly #strangers = new Map<string, Start[]>()
  /** Connections accepted since the last round. */
  #arrivals = 0
  #running = false

  arrived(): void {
    this.#arrivals++
  }

  /** Queues a handshake. `source` is null for a member. Returns a function that takes it out of the queue. */
  join(source: string | null, start: Start): () => void {
    if (source === null) this.#members.push(start)
    else append(this.#strangers, source, start)
    if (!this.#running) {
      this.#running = true
      setImmediate(() => this.#round())
    }
    return () => {
      const line = source === null ? this.#members : this.#strangers.get(source)
      const at = line?.indexOf(start) ?? -1
      if (at >= 0) line?.splice(at, 1)
      if (source !== null && line?.length === 0) this.#strangers.delete(source)
    }
  }

  #round(): void {
    const starts = this.#members.splice(-limits.handshakesPerRound)
    let left = Math.max(limits.handshakesPerRound - starts.length, STRANGERS_LEAST)
    for (const [source, line] of this.#strangers) {
      if (left-- === 0) break
      starts.push(...line.splice(-1))
      this.#strangers.delete(source)
      if (line.length > 0) this.#strangers.set(source, line)
    }
    this.#running = starts.length > 0
    this.#arrivals = 0
    for (const start of starts) start()
    // The pause begins only when the work that this round set off is done.
    if (this.#running) setImmediate(() => setTimeout(() => this.#letArrive(-1), limits.handshakePauseMs).unref())
  }

  /**
   * Node.js accepts one connection in each turn of its loop. With handshakes in every turn, members would wait unseen in
   * the kernel's queue, behind the strangers.
   */
  #letArrive(before: number): void {
    const arrivals = this.#arrivals
    if (arrivals === before || arrivals >= ARRIVALS_PER_ROUND) this.#round()
    else setImmediate(() => this.#letArrive(arrivals))
  }
}
