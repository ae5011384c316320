/** The targets of one job that have not been sent it. Each waits for a slot in a lane, is put off, or is held. */
export class Queue<T> {
  /** Their turn came while their minions were down, so they go last. */
  readonly putOff = new Set<T>()
  /** They wait for their minions, up to a deadline. */
  readonly held = new Set<T>()
  readonly #lanes = new Map<string | null, Set<T>>()
  readonly #laneOf: (target: T) => string | null

  constructor(laneOf: (target: T) => string | null) {
    this.#laneOf = laneOf
  }

  get waitsForSlot(): boolean {
    return this.#lanes.size > 0
  }

  add(target: T): void {
    this.remove(target)
    const name = this.#laneOf(target)
    this.#lanes.set(name, (this.#lanes.get(name) ?? new Set<T>()).add(target))
  }

  remove(target: T): void {
    const name = this.#laneOf(target)
    const lane = this.#lanes.get(name)
    if (lane?.delete(target) && lane.size === 0) this.#lanes.delete(name)
    this.putOff.delete(target)
    this.held.delete(target)
  }

  /** Takes targets out for as long as their lanes have room, a lane at a time. */
  *turns(hasRoom: (lane: string | null) => boolean): Generator<T> {
    // A lane that has had a turn moves to the back, where this loop meets it again.
    for (const [lane, targets] of this.#lanes) {
      const [target] = targets
      if (!target || !hasRoom(lane)) continue
      this.remove(target)
      if (this.#lanes.delete(lane)) this.#lanes.set(lane, targets)
      yield target
    }
  }
}
