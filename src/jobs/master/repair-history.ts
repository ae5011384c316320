// Replaces a master's damaged records where a gap would break a promise. Any other damaged record is simply gone.
import * as v from 'valibot'
import { limits } from '../../base/limits.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import { bareCall } from '../../protocol/calls.ts'
import { type Job, type Progress, type Row, rowBytes } from '../../protocol/history.ts'
import { masterNumberOf, wallMsOf } from '../../protocol/jid.ts'
import { Jid } from '../../protocol/names.ts'
import { encodeValue } from '../../value/codec.ts'
import { blankProgress, queuedRow } from '../rows.ts'

type Services = Pick<AgentContext, 'clock' | 'membership' | 'tables'>

const ROW_REASON = "its record on the master's disk is damaged; it may have run"
/** No minion has this function, so a target whose turn is still to come fails, and runs nothing. */
const UNKNOWN_FUNCTION = 'damaged.record'

export function repairHistory(host: Services): void {
  const { tables, membership, clock } = host
  const { events } = tables
  /** The wall time is past every serial that has been handed out, as after a restore. */
  const now = () => Math.max(0, Math.floor(clock.wall()))
  tables.jobs.repairWith((jid) => unknownJob(host, jid))
  tables.progress.repairWith((jid) => rebuiltProgress(host, jid, now()))
  tables.rows.repairWith((key) => lostRow(host, key))
  tables.open.repairWith(async (jid) => (await tables.progress.get(jid))?.open || undefined)
  tables.cancels.repairWith(() => 'unknown')
  tables.counters.repairWith(async (key) => {
    if (key === 'void') return (await tables.counters.getIntact('restored')) ?? now()
    if (key !== 'jid') return key === 'unsettled' ? 1 : now()
    for await (const [jid] of tables.jobs.entries({ reverse: true })) return Math.max(now(), wallMsOf(jid) || 0)
    return now()
  })
  tables.serials.repairWith((origin) => (origin === membership.key ? now() : 0))
  // A damaged life accounts for any serial. Otherwise the marks that peers hold of it would pass for a rollback.
  tables.lives.repairWith(() => Number.MAX_SAFE_INTEGER)
  // With no record, whatever the minion claims next would choose its pillar. Any other master's record outranks this.
  tables.acceptedGrains.repairWith(() => ({ rank: 1, grains: encodeValue(new Map()), setAtMs: [], refused: [] }))
  tables.auditHeads.repairWith(async (origin) => {
    for await (const [, { serial, totalBytes }] of tables.audit.entries({ under: `${origin}/`, reverse: true }))
      return { serial, totalBytes }
    return undefined
  })
  // A returner may write a result twice, but may not miss one.
  tables.returners.repairWith(() => ({ serials: [], events: null, dropped: 0 }))
  events.held.repairWith(() => true)
  events.trimmed.repairWith(async (key) => {
    for await (const [serial, { loggedAtMs }] of events.log.entries())
      return key === 'serial' ? Number(serial) - 1 : loggedAtMs
    return now()
  })
  // The replacement stands for no event, and keeps the serial from being given to another.
  events.log.repairWith(async (key) => {
    const before = await events.log.intactBefore(key)
    const item = { type: 'job', jid: '0'.repeat(20), owner: membership.key, isNew: false } as const
    return {
      loggedAtMs: before?.loggedAtMs ?? 0,
      offsetBytes: before?.offsetBytes ?? 0,
      item: { ...item, returned: [], silent: [] },
    }
  })
}

async function* rowsOf({ tables }: Services, jid: string): AsyncIterable<Row> {
  for await (const [, row] of tables.rows.entries({ under: `${jid}/` })) yield row
}

/** A placeholder for a damaged job, so that its results can still be read, and are pruned in their time. */
async function unknownJob(host: Services, jid: string): Promise<Job | undefined> {
  const { membership } = host
  if (!v.is(Jid, jid) || !(wallMsOf(jid) >= 0) || membership.fleet === null) return undefined
  const sites = new Map<string | null, number>()
  for await (const { site } of rowsOf(host, jid)) sites.set(site, (sites.get(site) ?? 0) + 1)
  const issuer = membership.roster.masters().find(({ master }) => master?.number === masterNumberOf(jid))
  return {
    jid,
    issuer: issuer?.key ?? membership.key,
    issuerId: issuer?.id ?? 'unknown',
    target: { type: 'list', expression: '', delimiter: ':', site: null },
    calls: [bareCall(UNKNOWN_FUNCTION)],
    user: 'unknown',
    origin: null,
    depth: 0,
    submittedAtMs: wallMsOf(jid),
    timeoutMs: limits.startDeadlineMs,
    deliverWithinMs: null,
    rollout: null,
    sites: [...sites],
  }
}

/** Rebuilds progress from the rows. A cancel or a pause may have been lost, so a rollout is left paused. */
async function rebuiltProgress(host: Services, jid: string, nowMs: number): Promise<Progress | undefined> {
  const job = await host.tables.jobs.get(jid)
  if (!job) return undefined
  const progress = { ...blankProgress(), open: false, ageMs: Math.max(0, nowMs - job.submittedAtMs) }
  for await (const row of rowsOf(host, jid)) {
    progress.counts[row.outcome] = (progress.counts[row.outcome] ?? 0) + 1
    progress.bytes += row.open ? 0 : rowBytes(row)
    progress.open ||= row.open
  }
  const revision = job.issuer === host.membership.key ? nowMs : 0
  return { ...progress, revision, paused: progress.open && job.rollout !== null }
}

/** The row is closed, since a target that has run the job and forgotten it would answer a resend with `refused`. */
function lostRow({ membership }: Services, key: string): Row | undefined {
  const [jid, id] = [key.slice(0, key.indexOf('/')), key.slice(key.indexOf('/') + 1)]
  if (!v.is(Jid, jid) || membership.fleet === null) return undefined
  const grant = membership.roster.holder(id)
  const row = queuedRow({ id, key: grant?.key ?? null, site: grant?.site ?? null })
  return { ...row, outcome: 'lost', reason: ROW_REASON, revision: 1, open: false }
}

export function hasLostRows({ tables }: Services, jid: string): boolean {
  return tables.damage?.has(`row/${jid}/`) ?? false
}

/** Recounts a job with a damaged row, since its stored counts still include that row's old outcome. */
export async function recounted(host: Services, jid: string, progress: Progress): Promise<Progress> {
  if (!hasLostRows(host, jid)) return progress
  const counts: Progress['counts'] = {}
  for await (const { outcome } of rowsOf(host, jid)) counts[outcome] = (counts[outcome] ?? 0) + 1
  return { ...progress, counts }
}
