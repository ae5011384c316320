// Wires this master's own jobs to the disk, presence and the network.

import { Alarm } from '../../base/clock.ts'
import { MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { PresenceTracker, Whereabouts } from '../../inventory/presence-tracker.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Job, Progress, Row, Update } from '../../protocol/history.ts'
import { formatJid } from '../../protocol/jid.ts'
import type { Call } from '../../protocol/job.ts'
import type { Key } from '../../protocol/names.ts'
import type { Report, Signed } from '../../protocol/statements.ts'
import type { Write } from '../../store/disk.ts'
import { rowKey } from '../../store/tables.ts'
import { Dispatch, type DispatchStep } from '../dispatch.ts'
import { blankProgress } from '../rows.ts'
import type { JobSender, Receipt } from './job-sender.ts'
import { type JobStore, jobBytes } from './job-store.ts'
import { recounted } from './repair-history.ts'
import { spentArguments, splitSecrets, trueCalls } from './true-arguments.ts'

type Services = Pick<
  AgentContext,
  'boot' | 'clock' | 'identity' | 'journal' | 'log' | 'membership' | 'random' | 'settings' | 'tables'
>

export interface NewJob {
  job: Job
  rows: Row[]
}

interface Open {
  dispatch: Dispatch
  /** The calls with their secrets, which the stored job masks. */
  calls: Call[]
  alarm: Alarm
  /** False until the submission is on the disk. */
  stored: boolean
}

/** A timer this late means that this process was held up, and the answers may be waiting unread. */
const STALL_MS = 500

export class Issuer {
  /** Set before `load` if the disk may be an old copy. The open jobs are then suspended until `resume`. */
  waitsForPeers = false
  readonly #host: Services
  readonly #jobStore: JobStore
  readonly #whereabouts: Whereabouts
  readonly #jobSender: JobSender
  readonly #open = new Map<string, Open>()
  readonly #standing = new Map<string, { job: Job; progress: Progress; rows: Row[]; calls: Call[] | undefined }>()
  readonly #dirty = new Set<Open>()
  readonly #flush: Alarm
  #receipts: Receipt[] = []
  #unwrittenBytes = 0
  #writing = false
  #writes = 0
  #lastJidMs = 0

  constructor(host: Services, jobStore: JobStore, presenceTracker: PresenceTracker, jobSender: JobSender) {
    this.#host = host
    this.#jobStore = jobStore
    this.#whereabouts = {
      absence: (key) => presenceTracker.unavailability(key),
      explain: (key) => presenceTracker.explain(key),
      backlog: (...asked) => presenceTracker.backlog(...asked),
    }
    this.#jobSender = jobSender
    this.#flush = new Alarm(host.clock, () => void this.#write())
    presenceTracker.onMoved((keys) => this.#each((dispatch, nowMs) => dispatch.moved(keys, nowMs)))
    presenceTracker.tenancyArbiter.sentTo = (key, beforeStart) => this.#sentTo(key, beforeStart)
    host.membership.onChange((added) => {
      if (added.some(({ record }) => record.type === 'revocation')) this.#dropRevoked()
    })
  }

  /** Whether a report can be taken now. One that cannot stays with its minion. */
  get hasRoom(): boolean {
    return this.#host.journal.failure === null && this.#unwrittenBytes < limits.writeBacklogMaxBytes
  }

  get unwrittenBytes(): number {
    return this.#unwrittenBytes
  }

  get openCount(): number {
    return this.#open.size
  }

  dispatchOf(jid: string): Dispatch | undefined {
    return this.#open.get(jid)?.dispatch
  }

  /** Takes up the jobs that were open when this master last stopped. */
  async load(): Promise<void> {
    const { tables, membership } = this.#host
    this.skipTo((await tables.counters.get('jid')) ?? 0)
    for (const jid of (await tables.open.all()).keys()) {
      const [job, progress] = await Promise.all([tables.jobs.get(jid), tables.progress.get(jid)])
      if (job?.issuer !== membership.key || !progress) continue
      const rows: Row[] = []
      for await (const page of this.#jobStore.rows(jid)) rows.push(...page.filter((row) => row.open))
      const counted = await recounted(this.#host, jid, progress)
      this.#standing.set(jid, { job, progress: counted, rows, calls: await trueCalls(this.#host, job) })
    }
    if (!this.waitsForPeers) this.resume()
  }

  resume(): void {
    for (const { job, progress, rows, calls } of this.#standing.values()) {
      const open = this.#adopt(job, progress, rows, true, calls)
      if (!calls) open.dispatch.cancel(null, 'the secrets in its arguments cannot be read', this.#host.clock.now())
      this.#touch(open)
    }
    this.#standing.clear()
    this.#dropRevoked()
    this.#jobStore.grown.notify()
  }

  /** Resolves once the job is no longer suspended. */
  async resumed(jid: string): Promise<void> {
    await this.#jobStore.grown.until(() => !this.#standing.has(jid), Number.POSITIVE_INFINITY)
  }

  /** Makes every open target of these jobs lost for good. Suspended jobs are only forgotten: the caller closes them. */
  abandon(isLost: (jid: string) => boolean, reason: string): void {
    for (const jid of this.#standing.keys()) if (isLost(jid)) this.#standing.delete(jid)
    this.#each((dispatch, nowMs) => isLost(dispatch.job.jid) && dispatch.giveUp(() => reason, nowMs, true))
  }

  get lastJidMs(): number {
    return this.#lastJidMs
  }

  skipTo(jidMs: number): void {
    this.#lastJidMs = Math.max(this.#lastJidMs, jidMs)
  }

  nextJid(): string {
    const { membership, clock } = this.#host
    this.#lastJidMs = Math.max(this.#lastJidMs + 1, Math.floor(clock.wall()))
    return formatJid(this.#lastJidMs, membership.self?.master?.number ?? 0)
  }

  /** Resolves once the jobs and `also` are on the disk, in one write, and only then sends them. */
  async submit(jobs: NewJob[], stream: boolean, also: Write[] = []): Promise<void> {
    const { tables, log } = this.#host
    if (this.#open.size + jobs.length > limits.openJobsMax) {
      throw new MusterError(
        'unavailable',
        `${limits.openJobsMax} jobs are open on this master. Delete the keys of hosts that are gone for good, or cancel jobs.`,
      )
    }
    const begun = jobs.map((job) => this.#begin(job, stream))
    try {
      const updates = begun.map(({ update }) => update)
      const kept = begun.flatMap(({ writes }) => writes)
      await this.#jobStore.record(updates, 'commit', [tables.counters.put('jid', this.#lastJidMs), ...also, ...kept])
    } catch (error) {
      for (const { open } of begun) this.#close(open)
      throw new MusterError(
        'unavailable',
        `the job was not submitted, as this master cannot write to its disk: ${messageOf(error)}`,
      )
    }
    for (const { open, offers, targets } of begun) {
      const { job } = open.dispatch
      open.stored = true
      this.#jobSender.offer({ ...job, calls: open.calls }, offers, stream, true)
      this.#touch(open)
      const fun = job.calls.map(({ fun }) => fun).join()
      log.info({ jid: job.jid, fun, user: job.user, origin: job.origin, targets }, 'job submitted')
    }
  }

  #begin({ job: given, rows }: NewJob, stream: boolean) {
    const { job, calls, writes } = splitSecrets(this.#host, given)
    const closed = rows.filter((row) => !row.open)
    const queued = rows.filter((row) => row.open)
    const progress = blankProgress({ queued: queued.length, offline: closed.length }, jobBytes(job))
    const open = this.#adopt(job, progress, queued, false, calls)
    open.dispatch.streaming = stream
    const step = open.dispatch.drain(this.#host.clock.now())
    const update: Update = { job, isNew: true, progress: step.progress, rows: [...closed, ...step.rows] }
    return { open, update, writes, offers: step.offers, targets: rows.length }
  }

  /** Takes a report on one of this master's jobs. `path` is where to acknowledge it, if it came from the minion. */
  report(signed: Signed, report: Report, via: string[], path: Key[] | null): void {
    const { clock, boot } = this.#host
    // The job is suspended. The minion is asked again when it resumes.
    if (this.#standing.has(report.jid)) return
    const open = this.#open.get(report.jid)
    const settled = open ? open.dispatch.report(signed, report, via, boot, clock.now()) : report.outcome !== 'running'
    this.#unwrittenBytes += signed.body.length
    if (settled && path) this.#receipts.push({ jid: report.jid, key: signed.by, path })
    if (open) this.#dirty.add(open)
    this.#flush.after(0)
  }

  /**
   * Takes a result from another master, which may have shown it. So it counts even if its target has since been
   * revoked, and given up here. Calls must not overlap.
   */
  async hearTaken(job: Job, id: string, signed: Signed, report: Report, via: string[]): Promise<void> {
    const { tables } = this.#host
    if (this.#standing.has(job.jid)) await this.resumed(job.jid)
    if (this.dispatchOf(job.jid)?.idOf(signed.by) === id) return this.report(signed, report, via, null)
    await this.flushed()
    const row = await tables.rows.get(rowKey(job.jid, id))
    if (row?.key !== signed.by || row.open || row.outcome !== 'lost') return
    if (!this.#open.has(job.jid)) {
      await this.flushed()
      const progress = await tables.progress.get(job.jid)
      if (progress) this.#adopt(job, progress, [], true)
    }
    this.steer(job.jid, (dispatch) => dispatch.amend(row, signed, report, via))
  }

  /** Changes an open job. False if this master has no such job open. */
  steer(jid: string, change: (dispatch: Dispatch, nowMs: number) => void): boolean {
    const open = this.#open.get(jid)
    if (!open) return false
    change(open.dispatch, this.#host.clock.now())
    this.#touch(open)
    return true
  }

  /** Resolves when all that has been decided so far is on the disk. Rejects while that cannot be written. */
  async flushed(): Promise<void> {
    // The write that is under way may have begun before the last decision, so the one after it must end too.
    const last = this.#writes + (this.#writing ? 2 : 1)
    while ((this.#writing || this.#dirty.size > 0) && this.#writes < last) {
      const { failure } = this.#host.journal
      if (failure) throw new MusterError('failed', `it takes effect once this master can write to its disk: ${failure}`)
      await this.#jobStore.grown.wait(100)
    }
  }

  #adopt(job: Job, progress: Progress, rows: Row[], stored: boolean, calls: Call[] = []): Open {
    const { clock } = this.#host
    const dispatch = new Dispatch(job, progress, rows, this.#whereabouts, clock.now())
    let graceUntilMs = 0
    const alarm = new Alarm(clock, (lateMs) => {
      if (lateMs > STALL_MS && graceUntilMs === 0) graceUntilMs = clock.now() + STALL_MS
      if (clock.now() < graceUntilMs) return alarm.at(graceUntilMs)
      graceUntilMs = 0
      dispatch.tick(clock.now())
      this.#touch(open)
    })
    const open = { dispatch, calls, alarm, stored }
    this.#open.set(job.jid, open)
    return open
  }

  #each(change: (dispatch: Dispatch, nowMs: number) => void): void {
    for (const jid of this.#open.keys()) this.steer(jid, change)
  }

  #sentTo(key: Key, beforeStart = false): string[] {
    const open = [...this.#open].filter(([, { dispatch }]) => dispatch.wasSent(key, beforeStart))
    const isSent = (row: Row): boolean => row.key === key && row.outcome !== 'queued'
    return [...open, ...[...this.#standing].filter(([, { rows }]) => rows.some(isSent))].map(([jid]) => jid)
  }

  #dropRevoked(): void {
    const { membership } = this.#host
    const reasonOf = (key: Key): string | null => {
      if (!membership.self) return 'the master that issued the job was revoked'
      return membership.grant(key) ? null : 'its key was revoked'
    }
    this.#each((dispatch, nowMs) => dispatch.giveUp(reasonOf, nowMs))
  }

  #touch(open: Open): void {
    if (!open.stored) return
    this.#dirty.add(open)
    this.#flush.after(0)
  }

  #close(open: Open): void {
    open.alarm.clear()
    this.#dirty.delete(open)
    this.#open.delete(open.dispatch.job.jid)
  }

  /** Syncs all that was decided since the last write. Envelopes and acknowledgements go out only afterwards. */
  async #write(): Promise<void> {
    if (this.#writing) return
    const nowMs = this.#host.clock.now()
    const steps = [...this.#dirty].map((open): [Open, DispatchStep] => [open, open.dispatch.drain(nowMs)])
    const receipts = this.#receipts.splice(0)
    const bytes = this.#unwrittenBytes
    this.#dirty.clear()
    const updates = steps.flatMap(([{ dispatch }, { rows, progress }]): Update[] =>
      progress ? [{ job: dispatch.job, isNew: false, progress, rows }] : [],
    )
    for (const [open] of steps) {
      if (open.dispatch.isOpen) open.alarm.at(open.dispatch.wakeAtMs)
      else this.#close(open)
    }

    this.#writing = true
    const spent = updates.flatMap(({ job, progress }) => spentArguments(this.#host, job, progress))
    if (updates.length > 0) await this.#jobStore.record(updates, 'retry', spent)
    this.#writing = false
    this.#writes++
    this.#unwrittenBytes -= bytes
    for (const [{ dispatch, calls }, { offers }] of steps)
      this.#jobSender.offer({ ...dispatch.job, calls }, offers, dispatch.streaming, false)
    const moreToCome = updates.some(({ progress }) => (progress?.counts.sent ?? 0) > 0)
    this.#jobSender.acknowledge(receipts, moreToCome)
    if (this.#dirty.size > 0 || this.#receipts.length > 0) this.#flush.after(0)
  }
}
