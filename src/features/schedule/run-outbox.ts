import { backoffMs } from '../../base/backoff.ts'
import { limits } from '../../base/limits.ts'
import type { Key } from '../../protocol/names.ts'

/** The jid that a master gave a run. Once it is on the minion's disk, the run never gets another. */
export interface Numbered {
  jid: string
  by: Key
}

/** `number` asks a master for a jid, and `deliver` sends the result. `numbered` and `acknowledged` take the replies. */
export interface OutboxAction {
  type: 'number' | 'deliver'
  run: string
  to: Key
}

interface Item {
  name: string
  bytes: number
  numbered: Numbered | null
  tries: number
  dueMs: number
}

const FIRST_RETRY_MS = 5000
/** Another master is tried only after this many tries, since each that takes a result adds it to its feed. */
const TRIES_PER_MASTER = 3
/** The approximate overhead of one result. */
const ITEM_BYTES = 1024

/** The results of a minion's scheduled runs that no master has yet. The oldest go first, a few at a time. */
export class RunOutbox {
  readonly #items = new Map<string, Item>()
  /** The number of waiting results, by the scheduled job's name. */
  readonly #counts = new Map<string, number>()
  #epochs = new Map<Key, string>()
  #bytes = 0

  get size(): number {
    return this.#items.size
  }

  get wakeAtMs(): number {
    return Math.min(...(this.#epochs.size > 0 ? this.#window() : []).map(([, { dueMs }]) => dueMs))
  }

  /** Why the job may not run now, or null. A full outbox pauses jobs, and never drops a result. */
  refusal(name: string): string | null {
    if ((this.#counts.get(name) ?? 0) >= limits.scheduledResultsMax)
      return `${limits.scheduledResultsMax} of its results wait for a master`
    if (this.#bytes < limits.scheduledResultsMaxBytes) return null
    return `${limits.scheduledResultsMaxBytes / 2 ** 20} MiB of scheduled results wait for a master`
  }

  add(run: string, name: string, bytes: number, numbered: Numbered | null): void {
    const item = { name, bytes: bytes + ITEM_BYTES, numbered, tries: 0, dueMs: 0 }
    this.#items.set(run, item)
    this.#count(item, 1)
  }

  lacksNumber(run: string): boolean {
    return this.#items.get(run)?.numbered === null
  }

  numbered(run: string, numbered: Numbered | null): void {
    const item = this.#items.get(run)
    if (item) Object.assign(item, { numbered, tries: 0, dueMs: 0 })
  }

  /** Returns the run that can now be forgotten. */
  acknowledged(jid: string): string | undefined {
    const [run, item] = this.#window().find(([, { numbered }]) => numbered?.jid === jid) ?? []
    if (run === undefined || !item) return undefined
    this.#items.delete(run)
    this.#count(item, -1)
    return run
  }

  /** Takes the masters in reach, each with the epoch of its route. */
  reach(epochs: Map<Key, string>): void {
    const isSame = epochs.size === this.#epochs.size && [...epochs].every(([key, at]) => this.#epochs.get(key) === at)
    this.#epochs = epochs
    if (!isSame) for (const [, item] of this.#window()) Object.assign(item, { tries: 0, dueMs: 0 })
  }

  drain(nowMs: number): OutboxAction[] {
    return this.#window().flatMap(([run, item]): OutboxAction[] => {
      const isOwn = (key: Key): number => Number(key === item.numbered?.by)
      const masters = [...this.#epochs.keys()].sort((a, b) => isOwn(b) - isOwn(a))
      const to = masters[Math.floor(item.tries / TRIES_PER_MASTER) % masters.length]
      if (to === undefined || item.dueMs > nowMs) return []
      item.dueMs = nowMs + backoffMs(FIRST_RETRY_MS, item.tries++)
      return [{ type: item.numbered ? 'deliver' : 'number', run, to }]
    })
  }

  #window(): [string, Item][] {
    const window: [string, Item][] = []
    let bytes = 0
    for (const entry of this.#items) {
      if (window.length >= limits.scheduledResultsAtOnce || bytes > limits.resultMaxBytes) break
      window.push(entry)
      bytes += entry[1].bytes
    }
    return window
  }

  #count({ name, bytes }: Item, step: number): void {
    const count = (this.#counts.get(name) ?? 0) + step
    if (count > 0) this.#counts.set(name, count)
    else this.#counts.delete(name)
    this.#bytes += step * bytes
  }
}
