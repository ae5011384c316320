// A ticket expires on its signer's monotonic clock, as a job's deadline does.

import { limits } from '../../base/limits.ts'
import type { Ticket } from '../../protocol/control/file-query.ts'
import type { Key } from '../../protocol/names.ts'
import type { Signed } from '../../protocol/statements.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Channel } from '../upstream/channel.ts'

type Services = Pick<AgentContext, 'boot' | 'clock' | 'membership'>

export function signTicket({ membership, boot, clock }: Services, terms: Omit<Ticket, 'expiry'>): Signed {
  return membership.sign('ticket', { ...terms, expiry: { boot, atMs: clock.now() + limits.ticketMs } })
}

/** Whether a ticket is unexpired, by its signer's clock. Only a master that predates sealing omits the expiry. */
export async function isCurrent(host: Services, channel: Channel, signer: Key, { expiry }: Ticket): Promise<boolean> {
  if (signer === host.membership.key) return expiry?.boot === host.boot && host.clock.now() <= expiry.atMs
  const clock = channel.clocks.of(signer)
  const mark = clock.mark()
  const judge = (): ReturnType<typeof clock.judge> => {
    if (expiry) return clock.judge(expiry.boot, expiry.atMs, mark, host.clock.now())
    if (channel.predatesSealing(signer)) return 'timely'
    return clock.sampledSince(mark) ? 'stale' : 'unknown'
  }
  if (judge() === 'unknown') {
    channel.askTime(signer)
    await channel.changed.until(() => judge() !== 'unknown', limits.startDeadlineMs)
  }
  return judge() === 'timely'
}
