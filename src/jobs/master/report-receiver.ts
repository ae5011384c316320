import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { governs } from '../../fleet/authority.ts'
import { rememberReport, unsigned } from '../../fleet/signing.ts'
import type { PresenceTracker } from '../../inventory/presence-tracker.ts'
import { FORGOTTEN, type TenancyArbiter } from '../../inventory/tenancy-arbiter.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Router } from '../../net/hub/router.ts'
import type { Update } from '../../protocol/history.ts'
import { rowBytes } from '../../protocol/history.ts'
import { masterNumberOf } from '../../protocol/jid.ts'
import type { Key } from '../../protocol/names.ts'
import type { Report, Signed } from '../../protocol/statements.ts'
import { rowKey } from '../../store/tables.ts'
import { takenRow } from '../rows.ts'
import type { MasterHooks } from './hooks.ts'
import type { Issuer } from './issuer.ts'
import type { JobSender, Receipt } from './job-sender.ts'
import type { JobStore } from './job-store.ts'
import { hasLostRows } from './repair-history.ts'
import { ReportChecks } from './report-checks.ts'
import type { Restoration } from './restoration.ts'

type Services = Pick<
  AgentContext,
  'boot' | 'bulk' | 'clock' | 'journal' | 'keyring' | 'links' | 'log' | 'membership' | 'tables'
>

interface Foreign extends Receipt {
  signed: Signed
  report: Report
}

export type OutputListener = (id: string, offset: number, text: string) => void

/** Takes what minions send about jobs: reports, output, and questions about the time. */
export class ReportReceiver {
  readonly #host: Services
  readonly #jobStore: JobStore
  readonly #issuer: Issuer
  readonly #jobSender: JobSender
  readonly #restoration: Restoration
  readonly #tenancyArbiter: TenancyArbiter
  readonly #listeners = new Map<OutputListener, string>()
  #foreign: Foreign[] = []
  #foreignBytes = 0

  constructor(
    host: Services,
    router: Router,
    jobStore: JobStore,
    issuer: Issuer,
    jobSender: JobSender,
    presenceTracker: PresenceTracker,
    restoration: Restoration,
    hooks: MasterHooks,
  ) {
    this.#host = host
    this.#jobStore = jobStore
    this.#issuer = issuer
    this.#jobSender = jobSender
    this.#restoration = restoration
    this.#tenancyArbiter = presenceTracker.tenancyArbiter
    const { membership, keyring, clock, boot } = host
    const checks = new ReportChecks(host, presenceTracker.backlogs, (signed, report, path) => {
      jobSender.probes.signed(report.jid, signed.by)
      this.#report(signed, report, path)
    })
    router.on('report', ({ signed }, { path, minion, sealed }) => {
      presenceTracker.backlogs.heard(path, issuer.hasRoom || host.journal.failure !== null)
      if (signed.signature.length > 0) return checks.add(signed, path)
      const report = sealed && minion !== null ? membership.openSealed('report', signed, minion) : undefined
      if (report && masterNumberOf(report.jid) === membership.self?.master?.number) this.#report(signed, report, path)
    })
    router.on('output', ({ signed }) => {
      const output = this.#listeners.size > 0 ? membership.open('output', signed) : undefined
      const id = output && issuer.dispatchOf(output.jid)?.idOf(signed.by)
      if (!output || id === undefined) return
      for (const [listener, jid] of this.#listeners) if (jid === output.jid) listener(id, output.offset, output.text)
    })
    router.on('time-wanted', ({ nonce, wallMs, bid: claimed }, sender) => {
      const to = sender.minion
      if (to === null || !governs(membership.self, membership.grant(to)?.site ?? null)) return
      presenceTracker.skewsMs.set(to, wallMs - clock.wall())
      if (sender.sealed) keyring.seemOld.delete(to)
      else keyring.seemOld.add(to)
      const bid = sender.sealed ? claimed : undefined
      restoration.hear(to, bid?.mark)
      presenceTracker.tenancyArbiter.hear(to, bid, sender.node, (answer) => {
        const tenancy = { ...answer, ...restoration.notice() }
        const time = { to, nonce, boot, nowMs: clock.now(), seals: true, tenancy, ...hooks.pillarNotice() }
        const siteKey = sender.sealed ? jobSender.siteKeys.handTo(to) : undefined
        const signed = sender.sealed
          ? unsigned(membership.key, 'time', { ...time, ...(siteKey && { siteKey }) })
          : membership.sign('time', time)
        router.reply(sender, { type: 'time', signed })
      })
    })
  }

  /** Returns a function that ends the listening. */
  onOutput(jid: string, listener: OutputListener): () => void {
    this.#listeners.set(listener, jid)
    return () => this.#listeners.delete(listener)
  }

  #report(signed: Signed, report: Report, path: Key[]): void {
    if (!this.#issuer.hasRoom || this.#foreignBytes > limits.writeBacklogMaxBytes) return
    const results = this.#host.bulk?.results
    // A report is stored, and so acknowledged, only once the result that it names is on the disk.
    if (report.spooled && results) {
      this.#issuer.steer(report.jid, (dispatch, nowMs) => dispatch.awaitResult(signed.by, nowMs))
      const collected = results.collect(report.jid, signed.by, report.spooled, path)
      void collected.then((ready) => ready && this.#accept(signed, report, path))
    } else this.#accept(signed, report, path)
  }

  #accept(signed: Signed, report: Report, path: Key[]): void {
    const { membership } = this.#host
    if (masterNumberOf(report.jid) === membership.self?.master?.number) {
      rememberReport(signed, report)
      const via = this.#via(path, signed.by)
      const isDoubted = this.#tenancyArbiter.isDoubted(signed.by, report.jid)
      if (report.run !== undefined && !this.#weigh(signed.by, report, isDoubted)) return
      const isGivenUp = this.#restoration.predates(report.jid) || hasLostRows(this.#host, report.jid)
      if (report.run === undefined && (isDoubted || isGivenUp))
        this.#restoration.takeLate(this.#issuer, signed, report, via, path)
      else this.#issuer.report(signed, report, via, path)
      return
    }
    if (report.outcome === 'running' || !report.started) return
    this.#foreignBytes += signed.body.length
    if (this.#foreign.push({ jid: report.jid, key: signed.by, path, signed, report }) > 1) return
    this.#jobStore
      .exclusively(() => this.#take())
      .catch((error) =>
        this.#host.log.warn({ cause: messageOf(error) }, "cannot take results for another master's job"),
      )
  }

  /** Checks a report that a copy of the minion could have made. False if it is to be ignored. */
  #weigh(key: Key, { jid, run, started }: Report, isDoubted: boolean): boolean {
    if (!this.#issuer.dispatchOf(jid)?.wasSent(key)) return true
    if (!this.#tenancyArbiter.isTenant(key, run)) return false
    if (isDoubted && (!started || this.#tenancyArbiter.isCopy(key)))
      this.#issuer.steer(jid, (dispatch, nowMs) => dispatch.giveUp((each) => (each === key ? FORGOTTEN : null), nowMs))
    return true
  }

  /** Stores the results of other masters' jobs, which minions bring here when the issuer is out of their reach. */
  async #take(): Promise<void> {
    const { tables, membership } = this.#host
    const arrivals = new Map(
      this.#foreign.splice(0).map((foreign) => [rowKey(foreign.jid, membership.idOf(foreign.key)), foreign]),
    )
    this.#foreignBytes = 0
    const rows = await tables.rows.getMany([...arrivals.keys()])
    const updates = new Map<string, Update>()
    const receipts: Receipt[] = []
    for (const [index, foreign] of [...arrivals.values()].entries()) {
      const row = rows[index]
      // With no row, the result stays on its minion, unless the issuer is gone for good and no row can ever come.
      if (row?.key === foreign.key || !this.#hasIssuer(foreign.jid)) receipts.push(foreign)
      if (row?.key !== foreign.key || !row.open) continue
      const update = updates.get(foreign.jid) ?? (await this.#blankUpdate(foreign.jid))
      if (!update?.progress) continue
      const taken = takenRow(row, foreign.signed, foreign.report, this.#via(foreign.path, foreign.key))
      update.rows.push(taken)
      update.progress.bytes += rowBytes(taken)
      updates.set(foreign.jid, update)
    }
    if (updates.size > 0) await this.#jobStore.record([...updates.values()], 'commit')
    this.#jobSender.acknowledge(receipts)
  }

  async #blankUpdate(jid: string): Promise<Update | undefined> {
    const { tables } = this.#host
    const [job, progress = null] = await Promise.all([tables.jobs.get(jid), tables.progress.get(jid)])
    return job && { job, isNew: false, progress, rows: [] }
  }

  /** False only if this master knows the jid's issuer to be revoked. */
  #hasIssuer(jid: string): boolean {
    const { roster } = this.#host.membership
    const number = masterNumberOf(jid)
    return !roster.masterNumbers().has(number) || roster.masters().some(({ master }) => master?.number === number)
  }

  /** The relays between this master and the minion, from the top down. */
  #via(path: Key[], minion: Key): string[] {
    const { membership } = this.#host
    return path
      .slice(0, -1)
      .filter((node) => node !== minion)
      .map((node) => membership.idOf(node))
      .reverse()
  }
}
