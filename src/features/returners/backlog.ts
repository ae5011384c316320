import type { Item } from './sink.ts'

/** What one returner has yet to write from one of the master's stores. */
export interface Backlog {
  /** The number of unwritten items, as of the last survey. */
  readonly pending: number
  /** The wall time at which the oldest unwritten item was stored. */
  readonly oldestMs: number | undefined
  /** Takes note of what has been stored since the last survey. Calls must not overlap. */
  survey(): Promise<void>
  /** Yields bounded batches, which may be empty. Asking for the next batch confirms that the last was written. */
  batches(): AsyncIterable<Item[]>
}

/** Called with the number of items that will never be written. */
export type OnDropped = (count: number, fields: { jid?: string; cause: string }) => void
