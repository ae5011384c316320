import * as v from 'valibot'
import { tagged } from '../../protocol/control/rpc.ts'
import { MinionEvent } from '../../protocol/events.ts'

/** A batch of events from a minion's outbox. */
export const SendRequest = tagged('event-send', { events: v.array(MinionEvent) })

export const TakenReply = tagged('taken', { count: v.number() })
