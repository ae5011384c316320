// Rows that no dispatch writes: a job's first ones, and those that masters share.
import { assert } from '../base/assert.ts'
import type { Progress, Row } from '../protocol/history.ts'
import type { Report, Signed } from '../protocol/statements.ts'

export function queuedRow({ id, key, site }: Pick<Row, 'id' | 'key' | 'site'>): Row {
  return {
    id,
    key,
    site,
    outcome: 'queued',
    reason: null,
    revision: 0,
    open: true,
    dueMs: null,
    abandoned: false,
    report: null,
    via: [],
  }
}

/** For an id that was listed by name, and that this master cannot send to. */
export function unknownRow(id: string, reason: string): Row {
  return { ...queuedRow({ id, key: null, site: null }), outcome: 'offline', reason, revision: 1, open: false }
}

/** A result that a master took for another master's job. */
export function takenRow(row: Row, signed: Signed, { outcome, reason }: Report, via: string[]): Row {
  return { ...row, outcome, reason, revision: 0, open: false, report: signed, via }
}

export function blankProgress(counts: Progress['counts'] = {}, bytes = 0): Progress {
  return { revision: 0, ageMs: 0, counts, open: true, paused: false, steers: 0, cancels: [], bytes }
}

/** Ranks rows: the issuer's final outcome, then a result that another master took, then `lost`, then open. */
function standing(row: Row): number {
  if (row.open) return 0
  if (row.outcome === 'lost') return 1
  return row.revision === 0 ? 2 : 3
}

/** Every master keeps the same one of any two rows, whatever order they come in. */
export function supersedes(row: Row, other: Row | undefined): boolean {
  if (!other) return true
  const nothing = new Uint8Array()
  const order =
    standing(row) - standing(other) ||
    row.revision - other.revision ||
    Buffer.compare(row.report?.body ?? nothing, other.report?.body ?? nothing)
  assert(order <= 0 || other.open || !row.open, 'a closed row never opens again')
  return order > 0
}

/** A closed job never reopens, so closed wins whatever the revision: a restored issuer's may be behind. */
export function isLater(progress: Progress, other: Progress): boolean {
  return progress.open === other.open ? progress.revision > other.revision : other.open
}
