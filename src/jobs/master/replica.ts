// The pulling half of replication: asks each linked master for what is lacking here, and merges it.

import { sleep } from '../../base/clock.ts'
import { messageOf } from '../../base/errors.ts'
import { isFleetMaster, scopeOf } from '../../fleet/authority.ts'
import { verifyStatement } from '../../fleet/signing.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Hub } from '../../net/hub/hub.ts'
import type { Link } from '../../net/links/link.ts'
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
import { mayServe } from './feed.ts'
import type { Issuer } from './issuer.ts'
import { type JobStore, jobBytes } from './job-store.ts'
import { isGivenUp, lostRow } from './lost-jobs.ts'
import { openNumbering } from './numbering.ts'

const RETRY_MS = 1000

export class Replica {
  readonly #host: AgentContext
  readonly #jobStore: JobStore
  readonly #issuer: Issuer
  /** By link: the id of the pull that it is to answer, or null while its answer is being stored. */
  readonly #pulls = new Map<Link, number | null>()
  #lastId = 0

  constructor(host: AgentContext, hub: Hub, jobStore: JobStore, issuer: Issuer) {
    this.#host = host
    this.#jobStore = jobStore
    this.#issuer = issuer
    hub.onMasterLink((link) => {
      this.#pulls.set(link, 0)
      this.#pullAll()
      link.onEnd(() => {
        this.#pulls.delete(link)
        this.#pullAll()
      })
    })
    host.links.on('changes', (message, link) => {
      if (this.#pulls.get(link) === message.id) void this.#receive(message, link)
    })
  }

  #pullAll(): void {
    for (const [link, id] of this.#pulls) if (id !== null) this.#pull(link)
  }

  /** A master's own feed is fetched from that master while there is a link to it, and so only once. */
  #pull(link: Link): void {
    if (link.end) return
    const skip = [...this.#pulls.keys()].filter((other) => other !== link).map(({ remote }) => remote)
    this.#pulls.set(link, ++this.#lastId)
    link.send({ type: 'pull', id: this.#lastId, serials: [...this.#jobStore.serials], skip })
  }

  async #receive(message: MessageOf<'changes'>, link: Link): Promise<void> {
    const { clock, log, membership } = this.#host
    this.#pulls.set(link, null)
    try {
      await this.#jobStore.exclusively(() => this.#merge(message, link))
    } catch (error) {
      log.debug(
        { peer: membership.idOf(link.remote), cause: messageOf(error) },
        "cannot store another master's history yet",
      )
      await sleep(clock, RETRY_MS)
    }
    this.#pull(link)
  }

  async #merge({ changes, serials }: MessageOf<'changes'>, link: Link): Promise<void> {
    const { tables, membership } = this.#host
    const { self, roster } = membership
    const server = roster.grant(link.remote)
    if (!self || !server) return
    const isNews = (origin: Key, serial: number): boolean =>
      origin !== self.key &&
      serial > (this.#jobStore.serials.get(origin) ?? 0) &&
      mayServe(roster, server, self, origin)
    if (!serials.every(([origin]) => roster.everMaster(origin)))
      throw new Error('it speaks of a master that is not in the roster yet')

    const updates = new Map<string, Update & { byId: Map<string, Row> }>()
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

  async #begin(
    { jid, job: offered }: Change,
    server: Grant,
  ): Promise<(Update & { byId: Map<string, Row> }) | undefined> {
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

  async #absorb(
    update: Update & { byId: Map<string, Row> },
    { origin, jid, rows, progress }: Change,
    server: Grant,
  ): Promise<void> {
    const vouched = this.#vouches(server, update.job)
    const own = update.progress ?? blankProgress()
    update.progress = vouched && progress && isLater(progress, own) ? { ...progress, bytes: own.bytes } : own
    const stored = await this.#host.tables.rows.getMany(rows.map(({ id }) => rowKey(jid, id)))
    for (const [index, offered] of rows.entries()) {
      const current = update.byId.get(offered.id) ?? stored[index]
      const inScope = scopeOf(server) === null || offered.site === null || offered.site === scopeOf(server)
      const row = vouched ? offered : current && this.#proven(jid, current, offered)
      if (!inScope || !row || !supersedes(row, current)) continue
      // Its job may have been closed here before this row came.
      const isVoid = row.open && !own.open && wallMsOf(jid) < (this.#jobStore.voids.get(update.job.issuer) ?? 0)
      update.byId.set(row.id, isVoid ? lostRow(row) : row)
      if (!row.open) update.progress.bytes += rowBytes(row)
    }
    if (vouched && origin !== update.job.issuer && !update.progress.open && rows.some(isGivenUp))
      await this.#giveUpRest(update)
  }

  /** The master that closed a forgotten job may have had results whose entries the issuer's feed no longer holds. */
  async #giveUpRest({ job, byId }: Update & { byId: Map<string, Row> }): Promise<void> {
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
