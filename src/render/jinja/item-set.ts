import { Float } from '../../value/value.ts'
import { type Item, isTuple, Undefined, used } from './item.ts'

/** A set by Python's equality, which also holds lists and dicts. An item must not change while it is in one. */
export class ItemSet {
  readonly #members = new Map<number, Item>()
  /** Equal items get the same number. Cached, so that a list that occurs many times is read once. */
  readonly #numbers = new Map<Item, number>()
  readonly #shapes = new Map<string, number>()
  #count = 0

  constructor(items: Iterable<Item> = []) {
    for (const item of items) this.add(item)
  }

  has(item: Item): boolean {
    return this.#members.has(this.#numberOf(item))
  }

  /** Gives the equal member that was there already, or else the item. */
  add(item: Item): Item {
    const number = this.#numberOf(item)
    if (!this.#members.has(number)) this.#members.set(number, item)
    return this.#members.get(number) ?? null
  }

  #numberOf(item: Item): number {
    const known = this.#numbers.get(item)
    if (known !== undefined) return known
    const shape = this.#shapeOf(item)
    const number = (shape === null ? undefined : this.#shapes.get(shape)) ?? this.#count++
    if (shape !== null) this.#shapes.set(shape, number)
    this.#numbers.set(item, number)
    return number
  }

  /** A text that is the same for equal items. Null for an item that a Map already compares as Python does. */
  #shapeOf(item: Item): string | null {
    const numberOf = (member: Item) => this.#numberOf(member)
    if (typeof item === 'boolean' || typeof item === 'bigint') return String(BigInt(item))
    if (item instanceof Float)
      return Number.isNaN(item.value) ? null : String(Number.isInteger(item.value) ? BigInt(item.value) : item.value)
    if (item instanceof Uint8Array) return `bytes ${Buffer.from(item).toString('latin1')}`
    if (Array.isArray(item)) return `${isTuple(item) ? 'tuple' : 'list'} ${item.map(numberOf)}`
    if (item instanceof Map) return `dict ${[...item].map((pair) => pair.map(numberOf).join(':')).sort()}`
    return used(item) instanceof Undefined ? 'undefined' : null
  }
}
