import type { Disk } from '../../store/disk.ts'
import { Tables } from '../../store/tables.ts'

/** Flags a store as restored, and drops its own minion's started jobs and unsent events, which may be done by now. */
export async function markRestored(disk: Disk, wallMs: number): Promise<void> {
  const { counters, inbox, output, events } = new Tables(disk)
  const writes = [counters.put('restored', wallMs)]
  for (const [jid, entry] of await inbox.all())
    if (entry.state === 'started') writes.push(inbox.delete(jid), output.delete(jid))
  for (const order of (await events.outbox.all()).keys()) writes.push(events.outbox.delete(order))
  await disk.write([...writes, counters.put('unsettled', 1)], true)
}
