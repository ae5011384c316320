// Merges what other masters send of the job history into this master's.

import { isFleetMaster, scopeOf } from '../../fleet/authority.ts'
import { verifyStatement } from '../../fleet/signing.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Update } from '../../protocol/history.ts'
import { type Change, type Job, type Row, rowBytes } from '../../protocol/history.ts'
import { masterNumberOf, wallMsOf } from '../../protocol/jid.ts'
import type { MessageOf } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { Grant } from '../../protocol/records.ts'
import type { Report, Signed } from '../../protocol/statements.ts'
import type { Write } from '../../store/disk.ts'
import { feedKey, rowKey } from '../../store/tables.ts'
import { blankProgress, isLater, supersedes, takenRow } from '../rows.ts'
import type { Issuer } from './issuer.ts'
import { type JobStore, jobBytes } from './job-store.ts'
import { isGivenUp, lostRow } from './lost-jobs.ts'
import { openNumbering } from './numbering.ts'

type Services = Pick<AgentContext, 'bulk' | 'membership' | 'signatures' | 'tables'>

/** An update that is being put together from several changes. */
type Draft = Update & { byId: Map<string, Row> }

export class Replica {
  readonly #host: Services
  readonly #jobStore: JobStore
  readonly #issuer: Issuer

  constructor(host: Services, jobStore: JobStore, issuer: Issuer) {
    this.#host = host
    this.#jobStore = jobStore
    this.#issuer = issuer
  }

  async merge({ changes, serials }: MessageOf<'changes'>, server: Grant, mayTake: (origin: Key) => boolean) {
    const { tables } = this.#host
    const isNews = (origin: Key, serial: number): boolean =>
      serial > (this.#jobStore.serials.get(origin) ?? 0) && mayTake(origin)
    const updates = new Map<string, Draft>()
    const feed: Write[] = []
    for (const change of changes.filter(({ origin, serial }) => isNews(origin, serial))) {
      const { origin, serial, jid, rows } = change
      const update = updates.get(jid) ?? (await this.#begin(change, server))
      if (!update) continue
      updates.set(jid, update)
      const entry = {
        jid,
        withJob: change.job !== null,
        rows: rows.map(({ id, revision }): [string, number] => [id, revision]),
      }
      feed.push(tables.feed.put(feedKey(origin, serial), entry))
      if (this.#dispatches(update.job)) await this.#hearResults(update.job, change)
      else await this.#absorb(update, change, server)
    }
    for (const { jid, rows } of changes) if (updates.has(jid)) await this.#host.bulk?.results?.replicate(jid, rows)
    // A result for one of this master's own jobs must be stored before the feed that brought it counts as read.
    if ([...updates.values()].some(({ job }) => this.#dispatches(job))) await this.#issuer.flushed()
    const foreign = [...updates.values()].filter(({ job }) => !this.#dispatches(job))
    const reached = new Map(serials.filter(([origin, serial]) => isNews(origin, serial)))
    await this.#jobStore.store(
      foreign.map((update) => ({ ...update, rows: [...update.byId.values()] })),
      reached,
      'commit',
      feed,
    )
  }

  async #begin({ jid, job: offered }: Change, server: Grant): Promise<Draft | undefined> {
    const { tables, membership } = this.#host
    const [known, progress] = await Promise.all([tables.jobs.get(jid), tables.progress.get(jid)])
    const issuer = offered && membership.roster.everMaster(offered.issuer)
    const sound = offered?.jid === jid && issuer?.master?.number === masterNumberOf(jid) && !this.#dispatches(offered)
    const job = known ?? (sound && this.#vouches(server, offered) ? offered : undefined)
    return (
      job && { job, isNew: !known, progress: progress ?? blankProgress({}, jobBytes(job)), rows: [], byId: new Map() }
    )
  }

  #dispatches({ issuer, scheduled }: Job): boolean {
    return issuer === this.#host.membership.key && !scheduled
  }

  /** Whether this server's word on the job is taken as it is. Otherwise only a minion's signed result is. */
  #vouches(server: Grant, job: Job): boolean {
    const { self, roster } = this.#host.membership
    const scope = scopeOf(server)
    if (isFleetMaster(server) || (self && scopeOf(self) === scope)) return true
    // A site master may have taken a scheduled run of its site under a jid that another master gave.
    const numbering = job.scheduled && openNumbering(this.#host, job.scheduled.numbering)
    if (numbering?.jid === job.jid)
      return (roster.grant(numbering.to)?.site ?? scope) === scope && job.sites.every(([site]) => site === scope)
    const issuer = roster.everMaster(job.issuer)
    return (
      issuer !== undefined && scopeOf(issuer) === scope && job.sites.every(([site]) => site === scope || site === null)
    )
  }

  async #absorb(update: Draft, { origin, jid, rows, progress }: Change, server: Grant): Promise<void> {
    const vouched = this.#vouches(server, update.job)
    const own = update.progress ?? blankProgress()
    update.progress = vouched && progress && isLater(progress, own) ? { ...progress, bytes: own.bytes } : own
    const stored = await this.#host.tables.rows.getMany(rows.map(({ id }) => rowKey(jid, id)))
    const unheard: Row[] = []
    for (const [index, offered] of rows.entries()) {
      const current = update.byId.get(offered.id) ?? stored[index]
      const inScope = scopeOf(server) === null || offered.site === null || offered.site === scopeOf(server)
      const row = vouched ? offered : current && this.#proven(jid, current, offered)
      // The issuer lacks this result. The master that took it may have been rolled back, and so never offer it again.
      if (
        origin === update.job.issuer &&
        row?.outcome === 'lost' &&
        !row.open &&
        current?.report &&
        current.revision === 0
      )
        unheard.push(current)
      if (!inScope || !row || !supersedes(row, current)) continue
      // Its job may have been closed here before this row came.
      const isVoid = row.open && !own.open && wallMsOf(jid) < (this.#jobStore.voids.get(update.job.issuer) ?? 0)
      update.byId.set(row.id, isVoid ? lostRow(row) : row)
      if (!row.open) update.progress.bytes += rowBytes(row)
    }
    if (unheard.length > 0)
      await this.#jobStore.repeat([{ job: update.job, isNew: false, progress: null, rows: unheard }])
    if (vouched && origin !== update.job.issuer && !update.progress.open && rows.some(isGivenUp))
      await this.#giveUpRest(update)
  }

  /** The master that closed a forgotten job may have had results whose entries the issuer's feed no longer holds. */
  async #giveUpRest({ job, byId }: Draft): Promise<void> {
    for await (const page of this.#jobStore.rows(job.jid))
      for (const row of page) if (!byId.has(row.id) && row.open) byId.set(row.id, lostRow(row))
    for (const row of byId.values()) if (row.open) byId.set(row.id, lostRow(row))
  }

  #proven(jid: string, row: Row, { report: signed, via }: Row): Row | undefined {
    const report = signed?.by === row.key ? this.#result(jid, signed) : undefined
    return signed && report ? takenRow(row, signed, report, via) : undefined
  }

  async #hearResults(job: Job, { rows }: Change): Promise<void> {
    for (const { id, report: signed, via, revision } of rows) {
      const report = signed && revision === 0 ? this.#result(job.jid, signed) : undefined
      if (signed && report) await this.#issuer.hearTaken(job, id, signed, report, via)
    }
  }

  /** The master that took it checked its signer's grant, which may have been revoked since. */
  #result(jid: string, signed: Signed): Report | undefined {
    const { signatures, membership } = this.#host
    const report = verifyStatement(signatures, membership.roster.founding.digest, 'report', signed)
    return report?.jid === jid && report.outcome !== 'running' && report.started ? report : undefined
  }
}
