import { verifyStatement } from '../../fleet/signing.ts'
import type { Key } from '../../protocol/names.ts'
import type { Mark, Milestone } from '../../protocol/tenancy.ts'
import { encode } from '../../value/codec.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Router } from './router.ts'

type Services = Pick<AgentContext, 'journal' | 'marks' | 'membership' | 'signatures'>

/** The signature covers the fields in this order. */
export function inOrder({ life, serial, atMs, voidMs }: Milestone): Milestone {
  return { life, serial, atMs, voidMs }
}

export function isGenuine({ signatures, membership }: Services, by: Key, mark: Mark): boolean {
  const signed = { by, body: encode(inOrder(mark)), signature: mark.signature }
  return verifyStatement(signatures, membership.roster.founding.digest, 'mark', signed) !== undefined
}

/** Keeps the marks that masters send to this node. Each master gets its own back with the next census. */
export class MarkKeeper {
  onMark: ((master: Key, mark: Mark) => void) | undefined
  readonly #host: Services

  constructor(host: Services, router: Router) {
    this.#host = host
    router.on('mark', ({ mark }, { node }) => this.keep(node, mark))
  }

  keep(master: Key, mark: Mark): void {
    if (!isGenuine(this.#host, master, mark)) return
    const writes = this.#host.marks.keep(master, mark)
    if (writes.length > 0) this.#host.journal.writeBestEffort(writes)
    this.onMark?.(master, mark)
  }
}
