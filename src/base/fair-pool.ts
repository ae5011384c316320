/**
 * The items in a bounded pool, grouped by where they came from. The source that holds most is evicted from first, so a
 * flood pushes out only its own items.
 */
export class FairPool<T> {
  readonly #sourceOf = new Map<T, string>()
  readonly #bySource = new Map<string, Set<T>>()
  /** At index i, the sources that hold i + 1 items. The last set is never empty. */
  readonly #byCount: Set<string>[] = []

  get size(): number {
    return this.#sourceOf.size
  }

  /** An item that is here already becomes the newest of its source. */
  add(item: T, source: string): void {
    this.delete(item)
    const items = (this.#bySource.get(source) ?? new Set()).add(item)
    this.#sourceOf.set(item, source)
    this.#bySource.set(source, items)
    this.#recount(source, items.size - 1, items.size)
  }

  delete(item: T): void {
    const source = this.#sourceOf.get(item)
    const items = source === undefined ? undefined : this.#bySource.get(source)
    if (source === undefined || !items) return
    this.#sourceOf.delete(item)
    items.delete(item)
    if (items.size === 0) this.#bySource.delete(source)
    this.#recount(source, items.size + 1, items.size)
  }

  /** The oldest item of the source that holds most. */
  firstToGo(): T | undefined {
    const [source] = this.#byCount.at(-1) ?? []
    const [item] = (source !== undefined && this.#bySource.get(source)) || []
    return item
  }

  #recount(source: string, before: number, after: number): void {
    if (before > 0) this.#byCount[before - 1]?.delete(source)
    if (after > 0) this.#byCount[after - 1] = (this.#byCount[after - 1] ?? new Set<string>()).add(source)
    if (this.#byCount.at(-1)?.size === 0) this.#byCount.pop()
  }
}

/** The source of an IP address, with or without a port. One IPv6 host can use a whole /64, so that counts as one. */
export function sourceOf(address: string): string {
  const ipv4 = /(?:\d+\.){3}\d+/.exec(address)
  if (ipv4) return ipv4[0]
  const [head = [], tail = []] = address
    .replace(/^\[|\].*$/g, '')
    .split('::')
    .map((part) => part.split(':').filter(Boolean))
  const zeros = Array.from({ length: 8 - head.length - tail.length }, () => '0')
  return [...head, ...zeros, ...tail].slice(0, 4).join(':')
}
