import { Mutex } from 'async-mutex'

const mutexes = new Map<string, Mutex>()

/** Jobs run side by side. Those that change the same thing, named by `key`, take turns here. */
export function oneAtATime<T>(key: string, work: () => Promise<T>): Promise<T> {
  const mutex = mutexes.get(key) ?? new Mutex()
  mutexes.set(key, mutex)
  return mutex.runExclusive(work).finally(() => mutexes.get(key)?.isLocked() || mutexes.delete(key))
}
