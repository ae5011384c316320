const queues = new Map<string, Promise<unknown>>()

/** Jobs run side by side. Those that change the same thing, named by `key`, take turns here. */
export function oneAtATime<T>(key: string, work: () => Promise<T>): Promise<T> {
  const result = (queues.get(key) ?? Promise.resolve()).then(work)
  const tail: Promise<unknown> = result.catch(() => {}).then(() => queues.get(key) === tail && queues.delete(key))
  queues.set(key, tail)
  return result
}
