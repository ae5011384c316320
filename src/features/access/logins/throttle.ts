// Slows the guessing of passwords.

import { backoffMs } from '../../../base/backoff.ts'
import type { Clock } from '../../../base/clock.ts'
import { limits } from '../../../base/limits.ts'

interface Failures {
  count: number
  lastMs: number
}

/** The counters that a failure adds to. Address and user together trip first, so a stranger cannot lock a user out. */
function tallies(address: string, user: string): [key: string, free: number][] {
  return [
    [`${address} ${user}`, limits.loginFailuresFree],
    [`${address} `, 10 * limits.loginFailuresFree],
    [` ${user}`, 20 * limits.loginFailuresFree],
  ]
}

export class Throttle {
  readonly #clock: Pick<Clock, 'now'>
  /** By counter key, least recent first. */
  readonly #failures = new Map<string, Failures>()

  constructor(clock: Pick<Clock, 'now'>) {
    this.#clock = clock
  }

  /** How long until this address may try this user's password again. Each failure doubles it. */
  waitMs(address: string, user: string): number {
    const waits = tallies(address, user).map(([key, free]) => {
      const failures = this.#recent(key)
      if (!failures || failures.count < free) return 0
      return failures.lastMs + backoffMs(1000, failures.count - free, limits.loginWaitMaxMs) - this.#clock.now()
    })
    return Math.max(0, ...waits)
  }

  failed(address: string, user: string): void {
    for (const [key] of tallies(address, user)) {
      const count = (this.#recent(key)?.count ?? 0) + 1
      this.#failures.delete(key)
      this.#failures.set(key, { count, lastMs: this.#clock.now() })
    }
    for (const key of this.#failures.keys()) {
      if (this.#failures.size <= limits.loginFailuresKept) break
      this.#failures.delete(key)
    }
  }

  succeeded(address: string, user: string): void {
    this.#failures.delete(`${address} ${user}`)
  }

  #recent(key: string): Failures | undefined {
    const failures = this.#failures.get(key)
    return failures && this.#clock.now() - failures.lastMs < limits.loginFailuresMaxAgeMs ? failures : undefined
  }
}
