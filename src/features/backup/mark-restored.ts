import type { Disk } from '../../store/disk.ts'
import { Tables } from '../../store/tables.ts'

/** Tells the master, for its next start. What its own minion still had to do, it may have done since. */
export async function markRestored(disk: Disk, wallMs: number): Promise<void> {
  const { counters, inbox, output, events } = new Tables(disk)
  const writes = [counters.put('restored', wallMs)]
  for (const [jid, entry] of await inbox.all())
    if (entry.state === 'started') writes.push(inbox.delete(jid), output.delete(jid))
  for (const order of (await events.outbox.all()).keys()) writes.push(events.outbox.delete(order))
  await disk.write([...writes, counters.put('unsettled', 1)], true)
}
