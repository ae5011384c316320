// Masters copy each other's audit records, so that any of them answers for all, also for one that is gone.

import { ENTRY_MAX_BYTES } from '../../jobs/master/job-store.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Hub } from '../../net/hub/hub.ts'
import { type Gap, ReplicatedLog } from '../../net/replication/replicated-log.ts'
import type { AuditRecord } from '../../protocol/audit.ts'
import type { MessageOf } from '../../protocol/messages.ts'
import { feedKey } from '../../store/tables.ts'
import { type Audit, recordBytes } from './trail.ts'

type Services = Pick<AgentContext, 'clock' | 'journal' | 'links' | 'log' | 'membership' | 'tables'>
type Records = MessageOf<'audit-records'>

export function shareAudit(host: Services, hub: Hub, audit: Audit): void {
  const heads = () => new Map([...audit.heads].map(([origin, { serial }]) => [origin, serial]))
  new ReplicatedLog(host, hub, {
    messages: ['audit-pull', 'audit-records'],
    heads,
    grown: audit.grown,
    pull: () => ({ type: 'audit-pull', serials: [...heads()] }),
    positions: ({ serials }) => serials,
    read: (gaps) => readRecords(host, gaps),
    origins: ({ origin }) => [origin],
    store: async (batch, _, mayTake) => (mayTake(batch.origin) ? storeRecords(host, audit, batch) : undefined),
    pauseMs: 250,
  })
}

async function readRecords({ journal, tables }: Services, gaps: Gap[]): Promise<Records | undefined> {
  // Flush the journal first: a head in memory may be ahead of the disk, or belong to a record whose write failed.
  await journal.commit([], false).catch(() => {})
  for (const { origin, after } of gaps) {
    const records: AuditRecord[] = []
    let bytes = 0
    for await (const [, record] of tables.audit.entries({ under: `${origin}/`, after: feedKey(origin, after) })) {
      records.push(record)
      bytes += recordBytes(record)
      if (bytes > ENTRY_MAX_BYTES) break
    }
    if (records.length > 0) return { type: 'audit-records', origin, records }
  }
  return undefined
}

async function storeRecords({ membership, tables, journal }: Services, audit: Audit, { origin, records }: Records) {
  const master = membership.roster.everMaster(origin)?.id ?? origin
  let head = audit.heads.get(origin) ?? { serial: 0, totalBytes: 0 }
  // The master's name and the sizes are computed here, so that no master can pose as another or exceed the limit.
  const writes = records.flatMap((record) => {
    if (record.serial <= head.serial) return []
    head = { serial: record.serial, totalBytes: head.totalBytes + recordBytes(record) }
    return tables.audit.put(feedKey(origin, record.serial), { ...record, ...head, master })
  })
  if (writes.length === 0) return
  await journal.commit([...writes, tables.auditHeads.put(origin, head)], false)
  audit.heads.set(origin, head)
  audit.grown.notify()
}
