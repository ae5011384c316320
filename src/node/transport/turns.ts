import { append } from '../../core/batches.ts'
import { limits } from '../../core/limits.ts'

/** The part of a round that those with no pass get when members want it too, or when strangers overflow. */
const STRANGERS_LEAST = limits.handshakesPerRound / 4

type Start = () => void

/**
 * Paces handshakes: a few start in each round, and the agent's other work has the pause between two rounds. None holds
 * a slot, so one that stalls delays no other. The newest goes first, since the oldest is about to give up.
 */
export class Turns {
  readonly #members: Start[] = []
  /** By source, in the order in which the sources are served. */
  readonly #strangers = new Map<string, Start[]>()
  readonly #isOverflowing: () => boolean
  #running = false

  constructor(isOverflowing: () => boolean) {
    this.#isOverflowing = isOverflowing
  }

  /** `source` is null for a member. Returns what gives up the place. */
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
    const spare = this.#isOverflowing() ? 0 : limits.handshakesPerRound - starts.length
    let left = Math.max(spare, STRANGERS_LEAST)
    for (const [source, line] of this.#strangers) {
      if (left-- === 0) break
      starts.push(...line.splice(-1))
      this.#strangers.delete(source)
      if (line.length > 0) this.#strangers.set(source, line)
    }
    this.#running = starts.length > 0
    for (const start of starts) start()
    // The pause begins only when the work that this round set off is done.
    if (this.#running) setImmediate(() => setTimeout(() => this.#round(), limits.handshakePauseMs).unref())
  }
}
