import { Semaphore as Slots } from 'async-mutex'

/** async-mutex's semaphore, with waits that a signal can end. */
export class Semaphore {
  readonly #slots: Slots

  constructor(count: number) {
    this.#slots = new Slots(count)
  }

  /** Resolves to a function that releases the slot. */
  take(signal: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted()
      const giveUp = () => reject(signal.reason)
      signal.addEventListener('abort', giveUp)
      void this.#slots.acquire().then(([, release]) => {
        signal.removeEventListener('abort', giveUp)
        if (signal.aborted) release()
        else resolve(release)
      })
    })
  }
}
