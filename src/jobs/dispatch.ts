import { assert } from '../base/assert.ts'
import { backoffMs } from '../base/backoff.ts'
import { formatDuration } from '../base/duration.ts'
import { limits } from '../base/limits.ts'
import type { Whereabouts } from '../inventory/presence-tracker.ts'
import { type Job, type Progress, type Row, rowBytes } from '../protocol/history.ts'
import type { Key } from '../protocol/names.ts'
import { isFinal, type Outcome } from '../protocol/outcome.ts'
import type { Report, Signed } from '../protocol/statements.ts'
import { Queue } from './queue.ts'
import { Window } from './rollout.ts'
import { QUIET_MS, QUIET_MS_PER_SILENT, Silence, type Unheard } from './silence.ts'
import { inTurnOrder } from './turn-order.ts'

export interface Offer {
  key: Key
  site: string
  startByMs: number
  /** The target's first envelope, which may go by gossip. */
  first: boolean
  /** The reason, if the job is to be stopped. */
  cancel: string | null
}

/** The caller syncs `rows` and `progress`, and only then sends `offers` or shows anything. */
export interface DispatchStep {
  rows: Row[]
  progress: Progress | null
  offers: Offer[]
}

interface Target extends Unheard {
  site: string
  row: Row
  /** When the envelope is sent again, unless the minion is heard first. */
  resendAtMs: number
  lostAtMs: number
  /** The end of an absence that the job announced. */
  awayUntilMs: number
  pid: number | null
  /** The target had been sent the job before the issuer last started. */
  isResumed: boolean
}

const NEVER = Number.POSITIVE_INFINITY
const ITS_TURN = 'waits for its turn'
/** How often the age of a job with held targets is stored, and so how much of it a restart can lose. */
const CHECKPOINT_MS = 30_000

/** The issuer's side of one job. Times in rows count from the job's submission; all others are the issuer's clock. */
export class Dispatch {
  readonly job: Job
  /** Whether anyone watches the output. */
  streaming = false
  readonly #whereabouts: Whereabouts
  readonly #window: Window
  readonly #silence: Silence
  readonly #progress: Progress
  readonly #bornMs: number
  readonly #open = new Map<Key, Target>()
  readonly #queue = new Queue<Target>(({ site }) => this.#window.laneOf(site))
  /** The open targets that have been sent the job. */
  readonly #inFlight = new Set<Target>()
  /** Lost targets that count as failures. */
  #givenUp = 0
  /** What the stored counts had beyond this job's rows, which only damage makes other than 0. */
  #strayQueued: number
  #rows = new Map<string, Row>()
  #offers = new Map<Key, Offer>()
  #changed = false
  /** When the job began, or a target was last heard. */
  #stirredAtMs: number
  #wakeAtMs = NEVER
  /** When to look again for a lull in the answers, which resends wait for. */
  #lookAtMs = NEVER

  /** `rows` are the job's open rows, fresh or from the store. */
  constructor(job: Job, progress: Progress, rows: Row[], whereabouts: Whereabouts, nowMs: number) {
    this.job = job
    this.#whereabouts = whereabouts
    this.#window = new Window(job)
    this.#silence = new Silence((...asked) => whereabouts.backlog(...asked), job.timeoutMs)
    this.#progress = structuredClone(progress)
    this.#bornMs = nowMs - progress.ageMs
    this.#stirredAtMs = nowMs
    this.#givenUp = (progress.counts.lost ?? 0) - rows.filter((row) => row.outcome === 'lost' && !row.abandoned).length
    this.#strayQueued = progress.counts.queued ?? 0
    const fresh = progress.revision === 0
    for (const row of job.rollout ? inTurnOrder(job.target, rows) : rows) {
      if (row.key === null || row.site === null || this.#open.has(row.key)) continue
      if (row.outcome === 'queued') this.#strayQueued--
      const target = {
        key: row.key,
        site: row.site,
        row,
        resendAtMs: NEVER,
        tries: 0,
        offeredAtMs: nowMs,
        heldUp: false,
        lastCallMs: null,
        lostAtMs: nowMs,
        awayUntilMs: 0,
        pid: null,
        isResumed: !fresh && row.outcome !== 'queued',
      }
      this.#open.set(row.key, target)
      if (row.outcome === 'queued') this.#enqueue(target, fresh, nowMs)
      else this.#resume(target, nowMs)
    }
    this.#changed ||= fresh
    if (!fresh) this.#window.resume(progress.counts, nowMs)
    this.#advance(nowMs)
  }

  get wakeAtMs(): number {
    const slotAtMs = this.#queue.waitsForSlot && !this.#progress.paused ? this.#window.wakeAtMs : NEVER
    return Math.min(this.#wakeAtMs, this.#lookAtMs, slotAtMs)
  }

  get progress(): Readonly<Progress> {
    return this.#progress
  }

  get isOpen(): boolean {
    return this.#open.size > 0
  }

  idOf(key: Key): string | undefined {
    return this.#open.get(key)?.row.id
  }

  wasSent(key: Key, beforeStart = false): boolean {
    const target = this.#open.get(key)
    return target !== undefined && this.#inFlight.has(target) && (target.isResumed || !beforeStart)
  }

  pidOf(key: Key): number | null {
    return this.#open.get(key)?.pid ?? null
  }

  /** What has been decided since the last call. */
  drain(nowMs: number): DispatchStep {
    const rows = [...this.#rows.values()]
    const offers = [...this.#offers.values()]
    const changed = this.#changed || rows.length > 0
    this.#rows = new Map()
    this.#offers = new Map()
    this.#changed = false
    if (!changed) return { rows, progress: null, offers }
    const progress = this.#progress
    const unsent = this.#open.size - this.#inFlight.size
    assert((progress.counts.queued ?? 0) === unsent + this.#strayQueued, "a job's counts add up to its targets")
    progress.revision++
    progress.ageMs = nowMs - this.#bornMs
    progress.open = this.isOpen
    for (const row of rows) if (!row.open) progress.bytes += rowBytes(row)
    return { rows, progress: { ...progress, counts: { ...progress.counts }, cancels: [...progress.cancels] }, offers }
  }

  /** Takes a minion's report. True if the report can be acknowledged once this step is stored. */
  report(signed: Signed, report: Report, via: string[], boot: string, nowMs: number): boolean {
    const target = this.#open.get(signed.by)
    if (!target) return isFinal(report.outcome)
    if (!this.#inFlight.has(target)) return false
    this.#stir(target, nowMs)
    if (report.onlyBoot !== null && report.onlyBoot !== boot) {
      this.#offer(target, false, nowMs)
      return false
    }
    if (isFinal(report.outcome)) {
      this.#close(target, report.outcome, report.reason, nowMs, { report: signed, via })
      this.#window.weigh(this.#progress, target.row.id, report)
      this.#advance(nowMs)
      return true
    }
    // A minion's restart forgets a job that is not recorded as started, so such a job is offered again.
    if (this.#cancelOf(target) === null) target.resendAtMs = report.started ? NEVER : nowMs + limits.retryMaxMs
    target.pid = report.pid
    target.awayUntilMs = report.absenceMs === null ? 0 : nowMs + report.absenceMs
    const reason =
      report.reason ??
      (report.absenceMs === null ? null : `waits up to ${formatDuration(report.absenceMs)} for a restart`)
    if (target.row.outcome !== 'running' || target.row.reason !== reason) this.#set(target, 'running', reason, { via })
    this.#review(target, nowMs)
    return false
  }

  /** The minion has answered, with a result so large that it must be fetched first. */
  awaitResult(key: Key, nowMs: number): void {
    const target = this.#open.get(key)
    if (target?.row.outcome !== 'sent') return
    this.#stir(target, nowMs)
    this.#set(target, 'running', null)
  }

  /** Replaces a row that was lost for good with the result that another master had taken by then. */
  amend(row: Row, signed: Signed, report: Report, via: string[]): void {
    this.#givenUp--
    this.#set({ row }, report.outcome, report.reason, { report: signed, via })
  }

  /** Call for minions that came, went, or may have missed a message. */
  moved(keys: ReadonlySet<Key>, nowMs: number): void {
    for (const key of keys.size < this.#open.size ? keys : [...this.#open.keys()].filter((open) => keys.has(open))) {
      const target = this.#open.get(key)
      if (!target) continue
      const up = !this.#whereabouts.absence(key)
      if (this.#inFlight.has(target)) {
        target.tries = 0
        if (up) this.#offer(target, false, nowMs)
        this.#review(target, nowMs)
      } else if (
        up &&
        (this.#queue.putOff.has(target) || (this.#queue.held.has(target) && nowMs < this.#dueAtMs(target)))
      ) {
        this.#line(target)
      }
    }
    this.#advance(nowMs)
  }

  /** Closes each target for which `reasonOf` says why it will never be heard. */
  giveUp(reasonOf: (key: Key) => string | null, nowMs: number, mayAllHaveRun = false): void {
    for (const target of this.#open.values()) {
      const reason = reasonOf(target.key)
      if (reason === null) continue
      const sent = mayAllHaveRun || this.#inFlight.has(target)
      this.#close(target, sent ? 'lost' : 'offline', sent ? `${reason}; it may have run` : reason, nowMs)
      if (sent) this.#givenUp++
    }
    this.#advance(nowMs)
  }

  cancel(site: string | null, reason: string, nowMs: number): void {
    if (this.#progress.cancels.some((cancel) => cancel.site === null || cancel.site === site)) return
    this.#progress.cancels.push({ site, reason })
    this.#changed = true
    for (const target of this.#open.values()) {
      if (site !== null && target.site !== site) continue
      target.tries = 0
      if (this.#inFlight.has(target)) this.#offer(target, false, nowMs)
      else this.#close(target, 'skipped', reason, nowMs)
    }
    this.#advance(nowMs)
  }

  pause(paused: boolean, nowMs: number): void {
    this.#progress.paused = paused
    this.#progress.steers++
    this.#changed = true
    this.#advance(nowMs)
  }

  /** Asks the minions that have the job for its output, from as far back as they keep it. */
  stream(nowMs: number): void {
    this.streaming = true
    for (const target of this.#inFlight) this.#offer(target, false, nowMs)
  }

  tick(nowMs: number): void {
    const looked = this.#lookAtMs <= nowMs
    // Going through every target at each look would make a job's cost grow with the square of its size.
    if (looked && nowMs < Math.min(this.#wakeAtMs, this.#lullAtMs)) this.#lookAtMs = this.#nextLookMs(nowMs)
    else this.#reviewAll(nowMs)
    this.#advance(nowMs)
  }

  #reviewAll(nowMs: number): void {
    this.#wakeAtMs = NEVER
    this.#lookAtMs = NEVER
    for (const target of [...this.#queue.held, ...this.#inFlight]) this.#review(target, nowMs)
    if (this.#queue.held.size === 0) return
    this.#changed ||= nowMs - this.#bornMs - this.#progress.ageMs >= CHECKPOINT_MS
    this.#wake(nowMs + CHECKPOINT_MS)
  }

  #stir({ row }: Target, nowMs: number): void {
    this.#stirredAtMs = nowMs
    if (row.outcome === 'sent') this.#silence.heard(row.dueMs, nowMs)
  }

  /** Whether a target that is past its deadline has really not answered. If not, this sets the alarm to look again. */
  #isSilent(target: Target, nowMs: number): boolean {
    if (this.#whereabouts.absence(target.key)) return true
    const reprieve = this.#silence.reprieve(target, this.#dueAtMs(target), nowMs)
    if (reprieve?.resend) this.#offer(target, false, nowMs)
    return reprieve === null || this.#wake(reprieve.untilMs)
  }

  get #lullAtMs(): number {
    return this.#stirredAtMs + QUIET_MS + QUIET_MS_PER_SILENT * (this.#progress.counts.sent ?? 0)
  }

  /** Each answer brings the lull nearer, so look again sooner than it now seems due. */
  #nextLookMs(nowMs: number): number {
    return Math.min(this.#lullAtMs, nowMs + QUIET_MS)
  }

  #enqueue(target: Target, fresh: boolean, nowMs: number): void {
    if (fresh) this.#set(target, 'queued', this.job.rollout ? ITS_TURN : null)
    const absence = this.#whereabouts.absence(target.key)
    if (absence && target.row.dueMs !== null && !(this.job.rollout && absence.doubtUntilMs > nowMs)) {
      this.#queue.held.add(target)
      this.#review(target, nowMs)
    } else if (absence && fresh && nowMs - absence.sinceMs > this.job.timeoutMs) {
      this.#hold(target, absence, nowMs)
    } else {
      this.#line(target)
    }
  }

  /** Queues a target. In a rollout, one that was held gets a whole new turn, without its old deadline. */
  #line(target: Target): void {
    if (this.job.rollout && target.row.dueMs !== null) this.#set(target, 'queued', ITS_TURN, { dueMs: null })
    this.#queue.add(target)
  }

  #resume(target: Target, nowMs: number): void {
    this.#inFlight.add(target)
    if (target.row.outcome === 'sent') this.#silence.add(target.row.dueMs, nowMs)
    if (!target.row.abandoned) this.#window.retake(target.site)
    this.#offer(target, false, nowMs)
    this.#review(target, nowMs)
  }

  /** Gives turns while there are slots, a lane at a time. Minions that are down go last, so that they can come back. */
  #advance(nowMs: number): void {
    const stop = this.#open.size > this.#inFlight.size && this.#window.stopReason(this.#progress, this.#givenUp)
    if (stop) {
      for (const target of this.#open.values())
        if (!this.#inFlight.has(target)) this.#close(target, 'skipped', stop, nowMs)
    }
    if (this.#progress.paused) return
    for (const target of this.#queue.turns((lane) => this.#window.hasRoom(lane, this.#progress, nowMs))) {
      if (this.#whereabouts.absence(target.key)) this.#queue.putOff.add(target)
      else this.#send(target, nowMs)
    }
    if (this.#queue.waitsForSlot) return
    for (const target of this.#queue.putOff) {
      this.#queue.putOff.delete(target)
      this.#hold(target, this.#whereabouts.absence(target.key) ?? { sinceMs: nowMs, doubtUntilMs: nowMs }, nowMs)
    }
  }

  #hold(target: Target, absence: { sinceMs: number; doubtUntilMs: number }, nowMs: number): void {
    const { timeoutMs, deliverWithinMs, rollout } = this.job
    const recent = nowMs - absence.sinceMs <= timeoutMs
    const untilMs = Math.max(
      recent ? (rollout ? nowMs : this.#bornMs) + timeoutMs : nowMs,
      rollout ? absence.doubtUntilMs : nowMs,
      this.#bornMs + (deliverWithinMs ?? 0),
    )
    this.#queue.held.add(target)
    this.#set(target, 'queued', this.#whereabouts.explain(target.key), { dueMs: untilMs - this.#bornMs })
    this.#review(target, nowMs)
    this.#wake(nowMs + CHECKPOINT_MS)
  }

  #send(target: Target, nowMs: number): void {
    const { timeoutMs, deliverWithinMs, rollout } = this.job
    const turnMs = rollout || deliverWithinMs !== null ? nowMs - this.#bornMs : 0
    assert(target.row.outcome === 'queued', 'a target has one turn')
    this.#inFlight.add(target)
    this.#window.take(target.site)
    this.#set(target, 'sent', null, { dueMs: turnMs + timeoutMs })
    this.#silence.add(target.row.dueMs, nowMs)
    this.#offer(target, true, nowMs)
    this.#wake(this.#dueAtMs(target))
  }

  #offer(target: Target, first: boolean, nowMs: number): void {
    const { key, site } = target
    assert(this.#inFlight.has(target), 'an envelope goes only to a target that is recorded as sent')
    target.resendAtMs = nowMs + backoffMs(limits.resendMs, target.tries++)
    target.offeredAtMs = nowMs
    this.#offers.set(key, { key, site, first, startByMs: this.#startByMs(target), cancel: this.#cancelOf(target) })
    this.#wake(target.resendAtMs)
  }

  /** Does whatever time has made due for one target, and sets the alarm for the rest. */
  #review(target: Target, nowMs: number): void {
    const due = (atMs: number): boolean => atMs <= nowMs || this.#wake(atMs)
    const explain = (): string => this.#whereabouts.explain(target.key)
    const { timeoutMs, rollout } = this.job
    const absence = this.#whereabouts.absence(target.key)
    if (this.#queue.held.has(target)) {
      if (!due(this.#dueAtMs(target))) return
      // The minion may be expected back for longer than it was when the target was held.
      const doubtUntilMs =
        rollout && absence ? Math.min(absence.doubtUntilMs, absence.sinceMs + limits.doubtMaxMs) : nowMs
      if (due(doubtUntilMs)) this.#close(target, 'offline', explain(), nowMs)
      else this.#set(target, 'queued', explain(), { dueMs: doubtUntilMs - this.#bornMs })
      return
    }

    const { outcome } = target.row
    // Stores the job's age once a deadline has passed, so that a restart does not reopen that deadline.
    if (outcome !== 'running' && due(this.#startByMs(target)))
      this.#changed ||= this.#bornMs + this.#progress.ageMs < this.#startByMs(target)
    const silentAtMs = absence ? Math.max(absence.sinceMs + timeoutMs, target.awayUntilMs) : NEVER
    if (
      outcome !== 'lost' &&
      (outcome === 'sent' ? due(this.#dueAtMs(target)) && this.#isSilent(target, nowMs) : due(silentAtMs))
    ) {
      target.lostAtMs = nowMs
      const when = outcome === 'sent' ? `no answer within ${formatDuration(timeoutMs)}` : 'out of contact mid-job'
      this.#set(target, 'lost', `${when}: ${explain()}`)
    }
    if (
      rollout &&
      target.row.outcome === 'lost' &&
      !target.row.abandoned &&
      due(target.lostAtMs + rollout.lostWaitMs)
    ) {
      const reason = `${target.row.reason}; counted as a failure after ${formatDuration(rollout.lostWaitMs)}`
      this.#set(target, 'lost', reason, { abandoned: true })
      this.#givenUp++
      this.#window.release(target.site, nowMs)
    }
    if (absence || !due(target.resendAtMs)) return
    // Near its deadline a silent target waits for no lull, but only once: each resend adds an answer to the backlog.
    const lastChanceMs = this.#startByMs(target) - timeoutMs / 4
    const isUrgent = due(lastChanceMs) && (target.row.outcome !== 'sent' || target.offeredAtMs < lastChanceMs)
    if (this.#lullAtMs <= nowMs || isUrgent) this.#offer(target, false, nowMs)
    else this.#lookAtMs = Math.min(this.#lookAtMs, this.#nextLookMs(nowMs))
  }

  #close(target: Target, outcome: Outcome, reason: string | null, nowMs: number, more: Partial<Row> = {}): void {
    const wasSent = this.#inFlight.delete(target)
    assert(!wasSent || (outcome !== 'offline' && outcome !== 'skipped'), 'a target that was sent a job may have run it')
    if (wasSent && !target.row.abandoned) this.#window.release(target.site, nowMs)
    if (target.row.abandoned) this.#givenUp--
    this.#queue.remove(target)
    this.#open.delete(target.key)
    this.#offers.delete(target.key)
    this.#set(target, outcome, reason, { ...more, open: false })
  }

  #set(target: Pick<Target, 'row'>, outcome: Outcome, reason: string | null, more: Partial<Row> = {}): void {
    const { counts } = this.#progress
    assert(target.row.open || target.row.outcome === 'lost', 'a final outcome never changes')
    if (target.row.outcome === 'sent') this.#silence.remove(target.row.dueMs)
    counts[target.row.outcome] = (counts[target.row.outcome] ?? 0) - 1
    counts[outcome] = (counts[outcome] ?? 0) + 1
    target.row = { ...target.row, ...more, outcome, reason, revision: target.row.revision + 1 }
    this.#rows.set(target.row.id, target.row)
  }

  #cancelOf({ site }: Target): string | null {
    return this.#progress.cancels.find((cancel) => cancel.site === null || cancel.site === site)?.reason ?? null
  }

  #dueAtMs({ row }: Target): number {
    return this.#bornMs + (row.dueMs ?? 0)
  }

  #startByMs(target: Target): number {
    return this.#dueAtMs(target) + (this.job.fanOutMs ?? 0)
  }

  #wake(atMs: number): false {
    this.#wakeAtMs = Math.min(this.#wakeAtMs, atMs)
    return false
  }
}
