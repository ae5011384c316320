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

  constructor(host: Services, router: Router) {
    router.on('mark', ({ mark }, { node }) => {
      if (!isGenuine(host, node, mark)) return
      const writes = host.marks.keep(node, mark)
      if (writes.length > 0) host.journal.writeBestEffort(writes)
      this.onMark?.(node, mark)
    })
  }
}
