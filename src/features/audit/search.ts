// A master's answer to `muster audit`.

import { inflateRawSync } from 'node:zlib'
import * as v from 'valibot'
import { batches } from '../../base/batches.ts'
import { globToRegExp } from '../../base/glob.ts'
import { limits } from '../../base/limits.ts'
import { AuditQuery, type AuditRecord, AuditView } from '../../protocol/audit.ts'
import { tagged } from '../../protocol/control/rpc.ts'
import { always, defineRpc } from '../rpc.ts'
import { Audit, recordBytes } from './trail.ts'

/** Far below the frame limit, since a record's minion ids grow many times over once they are inflated. */
const REPLY_MAX_BYTES = limits.frameMaxBytes / 128

/** The newest records that match, from all masters, newest first. */
export const searchAudit = defineRpc({
  request: tagged('audit', { query: AuditQuery }),
  replies: [tagged('audit', { records: v.array(AuditView) })],
  allow: { owner: always },
  async *master({ query }, { master, signal }) {
    const { tables, journal } = master
    const matches = matcher(query)
    const limit = Math.min(query.limit, limits.auditSearchMaxRecords)
    const found: AuditRecord[] = []
    // Flush the journal, so that the search finds what has only just been recorded.
    await journal.commit([], false).catch(() => {})
    for (const origin of [...master.parts.get(Audit).heads.keys()]) {
      const enough = found.length + limit
      for await (const [, record] of tables.audit.entries({ under: `${origin}/`, reverse: true })) {
        if (found.length >= enough || record.serial < (query.sinceMs ?? 0) || signal.aborted) break
        if (matches(record)) found.push(record)
      }
    }
    const newest = found.sort((a, b) => b.atMs - a.atMs || b.serial - a.serial).slice(0, limit)
    for (const some of batches(newest, REPLY_MAX_BYTES, recordBytes)) yield { type: 'audit', records: some.map(viewOf) }
  },
})

function matcher(query: AuditQuery): (record: AuditRecord) => boolean {
  const [user, action, target, minion] = [query.user, query.action, query.target, query.minion].map((glob) =>
    glob === null ? undefined : globToRegExp(glob),
  )
  return (record) =>
    record.atMs >= (query.sinceMs ?? 0) &&
    record.atMs <= (query.untilMs ?? Number.POSITIVE_INFINITY) &&
    (query.jid === null || record.jid === query.jid) &&
    (!user || user.test(record.user) || user.test(record.user.replace(/^sudo_/, ''))) &&
    (!action || action.test(record.action) || action.test(record.action.replace(/\..*/, ''))) &&
    (!target || record.target === query.target || (record.target !== null && target.test(record.target))) &&
    (!minion || minionsOf(record).some((id) => minion.test(id)))
}

function minionsOf({ minions }: AuditRecord): string[] {
  try {
    return minions ? inflateRawSync(minions, { maxOutputLength: limits.frameMaxBytes }).toString().split('\n') : []
  } catch {
    // One master's bad bytes must not end the search of the other records.
    return []
  }
}

function viewOf(record: AuditRecord): AuditView {
  const { serial: _, totalBytes: __, ...told } = record
  return { ...told, minions: minionsOf(record) }
}
