import type { Part } from '../../functions/parts.ts'
import type { MinionContext } from '../context.ts'
import { EventOutbox } from './outbox.ts'
export function open(host: MinionContext): Part[] {
  const { channel, rpc, minion } = host
  const outbox = new EventOutbox(host, channel, rpc, minion.tenancyBidder)
  minion.runs.emit = (...event) => outbox.put(...event)
  return [outbox]
}
