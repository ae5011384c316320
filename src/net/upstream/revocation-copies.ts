// A minion's part in keeping revocations alive, for a master or relay that has lost them.
import { batches } from '../../base/batches.ts'
import { limits } from '../../base/limits.ts'
import { digestOf } from '../../fleet/signing.ts'
import type { Signed } from '../../protocol/statements.ts'
import { sortable } from '../../store/tables.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Link } from '../links/link.ts'

type Services = Pick<AgentContext, 'journal' | 'links' | 'membership' | 'tables'>

/** Far above the size of any revocation of a plain minion, a token or a user. */
const COPY_MAX_BYTES = 1024

export function handUp(link: Link, records: Signed[]): void {
  for (const some of batches(records, limits.frameMaxBytes / 32, ({ body }) => body.length + 200))
    link.send({ type: 'records-held', records: some })
}

/** The copies are no part of the minion's roster. It does not check them: the hub that takes them back does. */
export class RevocationCopies {
  readonly #host: Services
  /** By digest, the oldest first. */
  readonly #copies = new Map<string, { order: string; signed: Signed }>()
  #lastOrder = 0

  constructor(host: Services) {
    this.#host = host
    host.links.on('revocations', ({ records }) => this.#keep(records))
    host.links.on('records-wanted', ({ digests }, link) => {
      const wanted = new Set(digests)
      const own = [...host.membership.roster.recordsForMinions()].filter(({ digest }) => wanted.has(digest))
      const copies = [...this.#copies].flatMap(([digest, copy]) => (wanted.has(digest) ? copy : []))
      handUp(
        link,
        [...own, ...copies].map(({ signed }) => signed),
      )
    })
  }

  digests(): string[] {
    return [...this.#copies.keys()]
  }

  async load(): Promise<void> {
    for (const [order, signed] of await this.#host.tables.revocationCopies.all()) {
      this.#copies.set(digestOf(signed), { order, signed })
      this.#lastOrder = Number(order)
    }
  }

  #keep(records: Signed[]): void {
    const { tables, journal } = this.#host
    const writes = records.slice(-limits.revocationCopiesMax).flatMap((signed) => {
      const digest = digestOf(signed)
      if (this.#copies.has(digest) || signed.body.length > COPY_MAX_BYTES) return []
      const order = sortable(++this.#lastOrder)
      this.#copies.set(digest, { order, signed })
      return tables.revocationCopies.put(order, signed)
    })
    for (const [digest, { order }] of this.#copies) {
      if (this.#copies.size <= limits.revocationCopiesMax) break
      this.#copies.delete(digest)
      writes.push(tables.revocationCopies.delete(order))
    }
    if (writes.length > 0) void journal.syncEventually(writes)
  }
}
