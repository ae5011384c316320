// The `loop` variable.
import { equal } from './compare.ts'
import { Callable, checkCount, fail, type Item, Undefined, type Work } from './item.ts'

/** A loop's `if` may depend on earlier iterations, so items are tested only as far ahead as the body asks. */
export class Loop extends Callable {
  override readonly typeName = 'loop'
  readonly #source: Iterator<Item>
  readonly #accepts: ((item: Item) => Work<boolean>) | null
  readonly #depth: number
  readonly #items: Item[] = []
  #index = -1
  #lastChanged: Item[] | null = null

  constructor(
    items: Item[],
    accepts: ((item: Item) => Work<boolean>) | null,
    depth: number,
    recurse: Callable['call'],
  ) {
    super(recurse)
    this.#source = items.values()
    this.#accepts = accepts
    this.#depth = depth
  }

  /** The next item, or undefined at the end. */
  *advance(): Work<Item | undefined> {
    yield* this.#fill(++this.#index + 1)
    return this.#items[this.#index]
  }

  /** Tests as many items as this attribute needs. Call it before `attribute`. */
  *lookAhead(name: Item): Work<void> {
    if (name === 'last' || name === 'nextitem') yield* this.#fill(this.#index + 2)
    else if (name === 'length' || name === 'revindex' || name === 'revindex0') yield* this.#fill(Infinity)
  }

  *#fill(count: number): Work<void> {
    while (this.#items.length < count) {
      const { done, value } = this.#source.next()
      if (done) return
      if (!this.#accepts || (yield* this.#accepts(value))) checkCount(this.#items.push(value))
    }
  }

  override attribute(name: string): Item | undefined {
    const index = this.#index
    const { length } = this.#items
    switch (name) {
      case 'index':
        return BigInt(index + 1)
      case 'index0':
        return BigInt(index)
      case 'revindex':
        return BigInt(length - index)
      case 'revindex0':
        return BigInt(length - index - 1)
      case 'length':
        return BigInt(length)
      case 'depth':
        return BigInt(this.#depth + 1)
      case 'depth0':
        return BigInt(this.#depth)
      case 'first':
        return index === 0
      case 'last':
        return index === length - 1
      case 'previtem':
        return index > 0 ? this.#items[index - 1] : new Undefined('there is no previous item')
      case 'nextitem':
        return index + 1 < length ? this.#items[index + 1] : new Undefined('there is no next item')
      case 'cycle':
        return new Callable((args) =>
          args.length > 0 ? (args[index % args.length] ?? null) : fail('cycle needs items'),
        )
      case 'changed':
        return new Callable((args) => this.#changed(args))
      default:
        return undefined
    }
  }

  #changed(args: Item[]): boolean {
    const changed = !equal(this.#lastChanged, args)
    this.#lastChanged = args
    return changed
  }
}
