export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>()
  for (const item of items) append(groups, keyOf(item), item)
  return groups
}

export function append<K, T>(groups: Map<K, T[]>, key: K, item: T): void {
  const group = groups.get(key)
  if (group) group.push(item)
  else groups.set(key, [item])
}

/** Cuts items into runs whose weights add up to at most `max`. An item that is heavier stands alone. */
export function* batches<T>(items: Iterable<T>, max: number, weigh: (item: T) => number = () => 1): Generator<T[]> {
  let batch: T[] = []
  let total = 0
  for (const item of items) {
    const weight = weigh(item)
    if (batch.length > 0 && total + weight > max) {
      yield batch
      batch = []
      total = 0
    }
    batch.push(item)
    total += weight
  }
  if (batch.length > 0) yield batch
}
