interface Lane<T> {
  targets: Set<T>
  /** Kept across turns: a new iterator would have to step over the slot of each target that was deleted. */
  front: Iterator<T>
}

/** The targets of one job that have not been sent it. Each waits for a slot in a lane, is put off, or is held. */
export class Queue<T> {
  /** Targets whose turn came while their minions were down, and which therefore go last. */
  readonly putOff = new Set<T>()
  /** Targets that wait for their minions, up to a deadline. */
  readonly held = new Set<T>()
  readonly #lanes = new Map<string | null, Lane<T>>()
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
    const lane = this.#lanes.get(name)
    const targets = (lane?.targets ?? new Set<T>()).add(target)
    if (!lane) this.#lanes.set(name, { targets, front: targets.values() })
  }

  remove(target: T): void {
    const name = this.#laneOf(target)
    const targets = this.#lanes.get(name)?.targets
    if (targets?.delete(target) && targets.size === 0) this.#lanes.delete(name)
    this.putOff.delete(target)
    this.held.delete(target)
  }

  /** Takes targets out for as long as their lanes have room, a lane at a time. */
  *turns(hasRoom: (lane: string | null) => boolean): Generator<T> {
    // A lane that has had a turn moves to the back, where this loop meets it again.
    for (const [name, lane] of this.#lanes) {
      if (!hasRoom(name)) continue
      const target: T = lane.front.next().value
      this.remove(target)
      if (this.#lanes.delete(name)) this.#lanes.set(name, lane)
      yield target
    }
  }
}
