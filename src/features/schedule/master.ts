// Makes jobs of the runs of minions' schedules.
//
// A minion first asks a master for a jid, and syncs it. Only then does it send the result, to whichever master is in
// reach. So no two runs share a jid, no minion can choose one, and a result that is sent twice is the same job twice.

import { sleep } from '../../base/clock.ts'
import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { governs } from '../../fleet/authority.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { Issuer } from '../../jobs/master/issuer.ts'
import type { JobSender, Receipt } from '../../jobs/master/job-sender.ts'
import { type JobStore, jobBytes } from '../../jobs/master/job-store.ts'
import { asMasked, holdsMask } from '../../jobs/master/masked-jobs.ts'
import { openNumbering } from '../../jobs/master/numbering.ts'
import { blankProgress, queuedRow, takenRow } from '../../jobs/rows.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Router, Sender } from '../../net/hub/router.ts'
import { type Job, type Row, rowBytes, type Update } from '../../protocol/history.ts'
import { wallMsOf } from '../../protocol/jid.ts'
import type { Content, Key } from '../../protocol/names.ts'
import type { Signed, Statements } from '../../protocol/statements.ts'

type Services = Pick<AgentContext, 'bulk' | 'clock' | 'journal' | 'log' | 'membership' | 'signatures' | 'tables'>

/** How many jids share one synced write, and are signed without a pause. */
const JIDS_AT_ONCE = 200

class ScheduledResults {
  readonly #host: Services
  readonly #router: Router
  readonly #jobStore: JobStore
  readonly #issuer: Issuer
  readonly #jobSender: JobSender
  /** The runs that want a jid. They queue by minion, so that none can crowd out the others. */
  readonly #unnumbered = new Map<Key, { runs: Set<string>; sender: Sender }>()
  readonly #collecting = new Set<Key>()
  #numbering = false
  #arrivals: { update: Update; receipt: Receipt }[] = []
  #arrivedBytes = 0

  constructor(host: Services, router: Router, jobStore: JobStore, issuer: Issuer, jobSender: JobSender) {
    this.#host = host
    this.#router = router
    this.#jobStore = jobStore
    this.#issuer = issuer
    this.#jobSender = jobSender
    router.on('jids-wanted', ({ runs }, sender) => {
      const grant = host.membership.grant(sender.minion ?? '')
      if (!grant || !governs(host.membership.self, grant.site)) return
      const all = [...runs, ...(this.#unnumbered.get(grant.key)?.runs ?? [])]
      this.#unnumbered.set(grant.key, { runs: new Set(all.slice(0, limits.scheduledResultsAtOnce)), sender })
      if (!this.#numbering) void this.#numberAll()
    })
    router.on('scheduled', ({ signed }, { path }) => this.#arrive(signed, path))
  }

  async #numberAll(): Promise<void> {
    const { journal, tables, clock, membership } = this.#host
    this.#numbering = true
    while (this.#unnumbered.size > 0) {
      const given: { sender: Sender; numbering: Statements['numbering'] }[] = []
      for (const [to, { runs, sender }] of this.#unnumbered) {
        if (given.length >= JIDS_AT_ONCE) break
        this.#unnumbered.delete(to)
        for (const run of [...runs].sort()) given.push({ sender, numbering: { to, run, jid: this.#issuer.nextJid() } })
      }
      const last = given.at(-1)?.numbering.jid
      const stored =
        last &&
        (await journal.commit([tables.counters.put('jid', wallMsOf(last))], true).then(
          () => true,
          () => false,
        ))
      for (const { sender, numbering } of stored ? given : [])
        this.#router.reply(sender, { type: 'numbering', signed: membership.sign('numbering', numbering) })
      // Each jid uses up a millisecond, so at this pace jids do not run ahead of the clock.
      await sleep(clock, given.length)
    }
    this.#numbering = false
  }

  /** A result for which there is no room is not acknowledged, so its minion sends it again. */
  #arrive(signed: Signed, path: Key[]): void {
    if (!this.#issuer.hasRoom || this.#arrivedBytes > limits.writeBacklogMaxBytes) return
    const { update, spooled } = this.#read(signed, path) ?? {}
    if (!update) return
    if (!spooled) this.#queue(signed, path, update)
    else if (!this.#collecting.has(signed.by)) void this.#collect(signed, path, update, spooled)
  }

  /** Pulls a large result, one at a time from each minion. A run that is known here is only acknowledged again. */
  async #collect(signed: Signed, path: Key[], update: Update, spooled: Content): Promise<void> {
    const { tables, bulk } = this.#host
    const { jid } = update.job
    this.#collecting.add(signed.by)
    const isKnown = await tables.jobs.get(jid).catch(() => undefined)
    const isHere = isKnown || (await bulk?.results?.collectScheduled(jid, signed.by, spooled, path))
    this.#collecting.delete(signed.by)
    if (isHere) this.#queue(signed, path, update)
  }

  #queue(signed: Signed, path: Key[], update: Update): void {
    this.#arrivedBytes += signed.body.length
    if (this.#arrivals.push({ update, receipt: { jid: update.job.jid, key: signed.by, path } }) > 1) return
    this.#jobStore
      .exclusively(() => this.#store())
      .catch((error) => this.#host.log.warn({ cause: messageOf(error) }, 'cannot take scheduled results now'))
  }

  async #store(): Promise<void> {
    const arrivals = this.#arrivals.splice(0)
    this.#arrivedBytes = 0
    const updates = [...new Map(arrivals.map(({ update }) => [update.job.jid, update])).values()]
    const known = await this.#host.tables.jobs.getMany(updates.map(({ job }) => job.jid))
    const news = updates.filter((_, index) => !known[index])
    if (news.length > 0) await this.#jobStore.record(news, 'commit')
    this.#jobSender.acknowledge(arrivals.map(({ receipt }) => receipt))
  }

  /** Turns a signed result into a job whose one target is the signer. Every master derives the same job. */
  #read(signed: Signed, path: Key[]): { update: Update; spooled: Content | undefined } | undefined {
    const { membership } = this.#host
    const grant = membership.grant(signed.by)
    const said = membership.open('scheduled', signed)
    if (!grant || !said || said.report.by !== grant.key || !governs(membership.self, grant.site)) return undefined
    const [numbering, report] = [openNumbering(this.#host, said.numbering), membership.open('report', said.report)]
    if (numbering?.to !== grant.key || report?.jid !== numbering.jid) return undefined
    if (report.outcome === 'running') return undefined

    const { name, call, returners, startedAtMs } = said.run
    const job: Job = {
      jid: report.jid,
      issuer: said.numbering.by,
      issuerId: membership.idOf(said.numbering.by),
      target: { type: 'glob', expression: grant.id, delimiter: ':', site: null },
      calls: [call],
      user: `schedule:${name}`,
      origin: grant.id,
      depth: 0,
      // Retention counts from this, so a minion's clock may not put it in the future.
      submittedAtMs: Math.min(startedAtMs, wallMsOf(report.jid)),
      timeoutMs: limits.startDeadlineMs,
      deliverWithinMs: null,
      rollout: null,
      sites: [[grant.site, 1]],
      scheduled: { name, numbering: said.numbering },
      ...(returners.length > 0 && { returners }),
    }
    const relays = path.slice(0, -1).filter((node) => node !== grant.key)
    const via = relays.map((node) => membership.idOf(node)).reverse()
    const row: Row = { ...takenRow(queuedRow(grant), said.report, report, via), revision: 1 }
    const progress = blankProgress({ [report.outcome]: 1 }, jobBytes(job) + rowBytes(row))
    const stored = holdsMask(call) ? asMasked(job) : job
    const update = { job: stored, isNew: true, progress: { ...progress, revision: 1, open: false }, rows: [row] }
    return { update, spooled: report.spooled }
  }
}

export function open(master: MasterContext): object[] {
  return [new ScheduledResults(master, master.hub.router, master.jobStore, master.issuer, master.jobSender)]
}
