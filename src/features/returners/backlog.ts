import type { Item } from './sink.ts'

/** What one returner has yet to write from one of the master's stores. */
export interface Backlog {
  /** How many items wait, as of the last survey. */
  readonly pending: number
  /** The wall time at which the first of them was stored. */
  readonly oldestMs: number | undefined
  /** Takes note of what has been stored since the last survey. Calls must not overlap. */
  survey(): Promise<void>
  /** Yields bounded batches, some of them empty. Asking for the next one says that the last is written. */
  batches(): AsyncIterable<Item[]>
}

/** Hears of items that will never be written. */
export type OnDropped = (count: number, fields: { jid?: string; cause: string }) => void
