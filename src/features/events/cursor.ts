// A position in one master's event log, and how `since` is parsed.

import { MusterError } from '../../base/errors.ts'
import { parseMomentMs } from '../../base/moment.ts'

export interface Cursor {
  /** The number of the master that owns the log. */
  master: number
  /** The next entry to read, and how many of that entry's events to pass over. */
  serial: number
  skip: number
  /** The wall time, by which another master finds the position in its own log. */
  atMs: number
}

export function formatCursor({ master, serial, skip, atMs }: Cursor): string {
  return `c${master}-${serial}-${skip}-${atMs}`
}

export function parseCursor(text: string): Cursor | undefined {
  const [, master, serial, skip, atMs] = /^c(\d{1,3})-(\d{1,14})-(\d{1,9})-(\d{1,15})$/.exec(text) ?? []
  if (!master) return undefined
  return { master: Number(master), serial: Number(serial), skip: Number(skip), atMs: Number(atMs) }
}

/** A cursor, or the wall time that a duration or a time stands for. A time with no zone is UTC, as `_stamp` is. */
export function parseSince(text: string, wallNowMs: number): Cursor | number {
  const cursor = parseCursor(text)
  if (cursor) return cursor
  try {
    return parseMomentMs(text, 'since', wallNowMs)
  } catch {
    throw new MusterError(
      'usage',
      `'${text}' is no place to start. Give an event's cursor, a duration such as 10m, or a time such as 2026-01-15T10:20:30.`,
    )
  }
}
