// The roster's records, each stored twice: a revocation that is lost would let its key back in.
import { MusterError } from '../base/errors.ts'
import type { AnyRecord } from '../protocol/records.ts'
import type { Signed } from '../protocol/statements.ts'
import type { Write } from './disk.ts'
import type { Journal } from './journal.ts'
import type { Table } from './table.ts'
import { sortable, type Tables } from './tables.ts'

/** Matches the encoding of a record that revokes nothing, and whose loss is therefore safe. */
const GIVES_ONLY = /dtype(egrant|etoken|iaddresses)/

interface Stored<R> {
  order: number
  signed: Signed
  record: R
}

export class RosterStore {
  readonly #tables: Tables
  readonly #journal: Journal

  constructor(tables: Tables, journal: Journal) {
    this.#tables = tables
    this.#journal = journal
  }

  put({ order, signed, record }: Stored<AnyRecord>): Write[] {
    return this.#tablesOf(record).map((table) => table.put(sortable(order), signed))
  }

  delete({ order, record }: Stored<AnyRecord>): Write[] {
    return this.#tablesOf(record).map((table) => table.delete(sortable(order)))
  }

  /** The records that were of unknown kinds when they came, and the writes that delete them. */
  async loadUnknown(): Promise<{ records: Signed[]; deletions: Write[] }> {
    const { unknownRecords } = this.#tables
    const stored = await unknownRecords.all()
    return { records: [...stored.values()], deletions: [...stored.keys()].map((key) => unknownRecords.delete(key)) }
  }

  /** The records in order. `read` must throw on a damaged body. Throws if a record that may revoke a key is lost. */
  async load<R>(read: (signed: Signed) => R): Promise<Stored<R>[]> {
    const { roster, rosterCopy } = this.#tables
    roster.repairWith((key) => rosterCopy.getIntact(key, read), {
      isVital: (key, bytes) => key === sortable(0) || !GIVES_ONLY.test(Buffer.from(bytes).toString('latin1')),
    })
    rosterCopy.repairWith((key) => roster.getIntact(key))
    const held: Stored<R>[] = []
    for await (const page of roster.readPages((signed) => ({ signed, record: read(signed) })))
      for (const [order, found] of page) if (/^\d+$/.test(order)) held.push({ order: Number(order), ...found })
    this.#refuseLoss(held[0]?.order ?? 0)
    const last = held.at(-1)
    // An earlier release kept no copies.
    if (last && !(await rosterCopy.get(sortable(last.order))))
      this.#journal.writeEventually(held.map(({ order, signed }) => rosterCopy.put(sortable(order), signed)))
    return held
  }

  /** A release that cannot read a record in the roster's own table takes it for damage, and may refuse to start. */
  #tablesOf({ type }: AnyRecord): Table<Signed>[] {
    const { roster, rosterCopy, unknownRecords } = this.#tables
    return type === 'unknown' ? [unknownRecords] : [roster, rosterCopy]
  }

  #refuseLoss(firstOrder: number): void {
    const [lost] = this.#tables.damage?.vital() ?? []
    const cure = 'Restore a master from a backup, or enrol this host afresh with an empty data directory.'
    const founding = `roster/${sortable(0)}`
    if (firstOrder > 0 || lost?.key === founding)
      throw new MusterError('usage', `the stored record ${founding}, which founds the fleet, is damaged. ${cure}`)
    if (!lost) return
    throw new MusterError(
      'usage',
      `the stored record ${lost.key} is damaged and has no sound copy, and it may have revoked a key or a token. ${cure} ` +
        `To start without it, remove ${lost.file}; then compare "muster key" and "muster key token list" with what you expect.`,
    )
  }
}
