import type { Item } from './item.ts'

/** Variables. An assignment never reaches an outer scope, so what a loop sets is gone after it. */
export class Scope {
  readonly own = new Map<string, Item>()
  /** The variables that `set` gave marked text, with that text. */
  markup: Map<string, Item> | undefined
  readonly #outer: Scope | null

  constructor(outer: Scope | null) {
    this.#outer = outer
  }

  get(name: string): Item | undefined {
    const item = this.own.get(name)
    return item === undefined ? this.#outer?.get(name) : item
  }

  isMarkup(name: string): boolean {
    return this.own.has(name) ? this.markup?.get(name) === this.own.get(name) : this.#outer?.isMarkup(name) === true
  }

  /** Every visible variable, as it is now. */
  snapshot(): Scope {
    const copy = this.#outer?.snapshot() ?? new Scope(null)
    for (const [name, item] of this.own) copy.own.set(name, item)
    return copy
  }
}
