/** The one source of chance in a history: SplitMix32. */
export class Dice {
  #state: number

  constructor(seed: number) {
    this.#state = seed
    // Otherwise neighbouring seeds would begin alike.
    this.#state = this.#next()
  }

  chance(probability: number): boolean {
    return probability > 0 && this.#next() < probability * 2 ** 32
  }

  /** Both ends included. */
  between(least: number, most: number): number {
    return least + (this.#next() % (most - least + 1))
  }

  /** Each order of magnitude is as likely as any other, so that races and long waits both occur. */
  spanMs(leastMs: number, mostMs: number): number {
    return Math.round(leastMs * (mostMs / leastMs) ** (this.#next() / 2 ** 32))
  }

  pick<T>(items: readonly T[]): T {
    const item = items[this.between(0, items.length - 1)]
    if (item === undefined) throw new Error('there is nothing to pick from')
    return item
  }

  /** From one up to `most` different items. */
  some<T>(items: readonly T[], most: number): T[] {
    return [...new Set(Array.from({ length: this.between(1, most) }, () => this.pick(items)))]
  }

  bytes(count: number): Uint8Array {
    return new Uint8Array(count).map(() => this.#next())
  }

  #next(): number {
    this.#state = (this.#state + 0x9e3779b9) | 0
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x21f0aaad)
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97)
    return (bits ^ (bits >>> 15)) >>> 0
  }
}
