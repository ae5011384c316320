// Keeps the reactor out of loops, and its faults from filling the log.
import { formatTime } from '../../base/duration.ts'
import { limits } from '../../base/limits.ts'
import { plural } from '../../base/plural.ts'
import { RateLimiter } from '../../base/rate-limiter.ts'

const MINUTE_MS = 60_000
/** A fault that has not come again for so long is taken to be over. */
const FAULT_KEPT_MS = 24 * 60 * MINUTE_MS
const FAULTS_PER_FILE = 5

interface Fault {
  message: string
  count: number
  lastAtMs: number
}

export class ReactorGuard {
  readonly #chained = new RateLimiter(MINUTE_MS)
  /** By file: the text that was last read, and its faults by their place in it. */
  readonly #files = new Map<string, { text: string | null; faults: Map<string, Fault> }>()

  /** Why the file must not react to an event that lies this deep in a chain. Null if it may. */
  loopIn(file: string, depth: number, nowMs: number): string | null {
    const advice = 'Look for a reaction whose own events match its tag.'
    if (depth >= limits.reactionMaxDepth)
      return `a loop was stopped, after ${limits.reactionMaxDepth} reactions had each caused the next. ${advice}`
    if (depth < 2 || this.#chained.spend(file, MINUTE_MS / limits.chainedReactionsPerMinute, nowMs)) return null
    return `a loop was stopped, at ${limits.chainedReactionsPerMinute} reactions to reactions in a minute. ${advice}`
  }

  /** Forgets a file's faults if its text has changed. */
  read(file: string, text: string): void {
    if (this.#files.get(file)?.text !== text) this.#files.set(file, { text, faults: new Map() })
  }

  /** Records a fault. True if it is new, and so is to be logged. */
  fault(file: string, place: string, message: string, wallMs: number): boolean {
    const entry = this.#files.get(file) ?? { text: null, faults: new Map<string, Fault>() }
    this.#files.set(file, entry)
    for (const [other, { lastAtMs }] of entry.faults) if (wallMs - lastAtMs > FAULT_KEPT_MS) entry.faults.delete(other)
    const count = (entry.faults.get(place)?.count ?? 0) + 1
    if (count === 1 && entry.faults.size >= FAULTS_PER_FILE) return false
    entry.faults.set(place, { message, count, lastAtMs: wallMs })
    return count === 1
  }

  /** Clears the fault of a file that was missing. */
  found(file: string): void {
    this.#files.get(file)?.faults.delete(MISSING)
  }

  warnings(wallMs: number): string[] {
    return [...this.#files.values()]
      .flatMap(({ faults }) => [...faults.values()])
      .filter(({ lastAtMs }) => wallMs - lastAtMs <= FAULT_KEPT_MS)
      .map(
        ({ message, count, lastAtMs }) =>
          `reactor: ${message} (${plural(count, 'time')}, last at ${formatTime(lastAtMs, wallMs)})`,
      )
  }
}

export const MISSING = 'missing'
