// Runners and wheel functions that no caller waits for. They last until they end, or until the master stops.
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { StartedCall } from './master-call.ts'

export class DetachedCalls {
  readonly #running = new Set<AbortController>()

  async start(begin: (signal: AbortSignal) => Promise<StartedCall>): Promise<StartedCall> {
    if (this.#running.size >= limits.apiAsyncCallsMax)
      throw new MusterError(
        'unavailable',
        `${limits.apiAsyncCallsMax} async runners are running already. Try again when one has ended.`,
      )
    const stop = new AbortController()
    this.#running.add(stop)
    const started = begin(stop.signal)
    const forget = () => this.#running.delete(stop)
    void started.then(({ result }) => result).then(forget, forget)
    return started
  }

  stop(): void {
    for (const running of this.#running) running.abort()
  }
}
