import { assert } from '../base/assert.ts'
import { formatDuration } from '../base/duration.ts'
import { limits } from '../base/limits.ts'
import type { IssuerClocks } from '../net/upstream/issuer-clock.ts'
import type { InboxEntry } from '../protocol/inbox-entry.ts'
import type { Key } from '../protocol/names.ts'
import type { Ack, Envelope, Report } from '../protocol/statements.ts'
import { makeReport } from './reports.ts'

export type InboxEffect =
  /** The caller answers by calling `stored`. */
  | { type: 'store'; entry: InboxEntry; sync: boolean }
  | { type: 'erase'; jid: string }
  /** The caller answers by calling `finished`. */
  | { type: 'run'; envelope: Envelope; issuer: Key; resumed: Uint8Array | null }
  | { type: 'stop'; jid: string; reason: string }
  /** Unless the report is `sole`, only the issuer may take it, as only it knows whether another came before. */
  | { type: 'report'; issuer: Key; report: Report; sole?: boolean }
  | { type: 'ask-time'; issuer: Key }

interface Offer {
  envelope: Envelope
  issuer: Key
  readOnly: boolean
}

type Finished = Extract<InboxEntry, { state: 'finished' }>
type Settled = Extract<InboxEntry, { state: 'settled' }>

type Live =
  | (Offer & { phase: 'judging'; mark: number; arrivedMs: number })
  | (Offer & { phase: 'waiting' })
  | (Offer & { phase: 'starting'; entry: InboxEntry; stop: string | null })
  | (Offer & { phase: 'running'; report: Report; tellAtMs: number; sole: boolean })
  /** The job's final report is on its way to the disk. */
  | (Offer & { phase: 'closing'; entry: Finished })
  /** The job never started, and its tombstone could not be written. */
  | (Offer & { phase: 'unrecorded'; entry: Finished; told: boolean })

/**
 * Whether this run of the agent may start a job. `unknown`: it has yet to ask the issuer. `barred`: the job is for
 * another run. `doubted`: another run may have had it.
 */
export type Standing = 'free' | 'unknown' | 'barred' | 'doubted'

export interface InboxOptions {
  clocks: IssuerClocks
  concurrency: number
  standing(issuer: Key, envelope: Envelope): Standing
  /** A reason to start no more jobs, if there is one. */
  overloaded(): string | null
  /** Notes that a job is to run here, or gives the reason why it may not. */
  claim?(envelope: Envelope): string | null
}

const NEVER = Number.POSITIVE_INFINITY
const SWEEP_MS = 5000

/** A minion's side of a job's life. It starts a job at most once, and says "never started" only if that stays true. */
export class Inbox {
  readonly #options: InboxOptions
  readonly #live = new Map<string, Live>()
  readonly #finished = new Map<string, Finished>()
  readonly #settled = new Map<string, { entry: Settled; mark: number }>()
  #stopping = false
  #sweepAtMs = NEVER

  constructor(options: InboxOptions) {
    this.#options = options
  }

  /** When `tick` has something to do. */
  get wakeAtMs(): number {
    let atMs = this.#sweepAtMs
    for (const live of this.#live.values()) if (live.phase === 'running') atMs = Math.min(atMs, live.tellAtMs)
    return atMs
  }

  /** How many jobs have yet to get their final report onto the disk, not counting those that expect a restart. */
  get busy(): number {
    const waitsForRestart = (live: Live): boolean => live.phase === 'running' && live.report.absenceMs !== null
    return this.#inPhase('starting', 'running', 'closing').filter((live) => !waitsForRestart(live)).length
  }

  get waiting(): number {
    return this.#inPhase('waiting').length
  }

  /** Takes what the disk held at start. `output` is what an unfinished job had printed. */
  load(entry: InboxEntry, output: Uint8Array | null, nowMs: number): InboxEffect[] {
    const { jid, issuer, windowMs } = entry
    this.#sweepSoon(nowMs)
    if (entry.state === 'settled') {
      this.#settled.set(jid, { entry, mark: 0 })
      return []
    }
    if (entry.state === 'finished') return this.#publish(entry)
    if (entry.resume)
      return this.#run({ envelope: entry.resume.envelope, issuer, readOnly: false }, entry.resume.note, nowMs)
    const report = makeReport(jid, 'interrupted', { reason: 'the agent or its host stopped mid-job', value: output })
    // The job may have ended, and its issuer may hold a result that this disk would not take.
    return this.#publish({ state: 'finished', jid, issuer, windowMs, report, sole: false })
  }

  /** Takes an envelope that names this minion, and whose signer has authority over it. */
  offer(offer: Offer, nowMs: number): InboxEffect[] {
    const { jid, cancel } = offer.envelope
    const finished = this.#finished.get(jid)
    if (finished) return [reportOf(finished)]
    if (this.#settled.has(jid)) return []

    const live = this.#live.get(jid)
    if (live && live.phase !== 'judging') {
      if (live.phase === 'unrecorded') return this.#close(offer.envelope.boot ? offer : live, live.entry.report)
      return cancel ? this.#cancel(live, cancel.reason) : this.#tell(live)
    }
    if (this.#live.size + this.#finished.size + this.#settled.size >= limits.inboxMaxEntries) return []
    if (cancel) return this.#neverStart(offer, 'cancelled', `${cancel.reason}, before it started`)
    if (this.#stopping) return []
    return this.#judge(offer, this.#options.clocks.of(offer.issuer).mark(), live?.arrivedMs ?? nowMs, nowMs)
  }

  /** Call when a master's clock has been read: jobs may have waited for that. */
  clocked(issuer: Key, nowMs: number): InboxEffect[] {
    const waiting = this.#inPhase('judging').filter((live) => live.issuer === issuer)
    const started = this.#startWaiting(issuer)
    return [...started, ...waiting.flatMap((live) => this.#judge(live, live.mark, live.arrivedMs, nowMs))]
  }

  /** `failure` says why the entry is not on the disk. */
  stored(entry: InboxEntry, failure: string | null, nowMs: number): InboxEffect[] {
    const live = this.#live.get(entry.jid)
    if (live?.phase === 'starting' && live.entry === entry) {
      if (failure === null && live.stop === null) return this.#run(live, null, nowMs)
      const effects = live.stop
        ? this.#neverStart(live, 'cancelled', `${live.stop}, before it started`)
        : this.#neverStart(live, 'refused', `the minion cannot record the job: ${failure}`)
      return [...effects, ...this.#askForWaiting()]
    }
    if (live?.phase !== 'closing' || live.entry !== entry) return []
    if (failure === null) return this.#publish(live.entry)
    // A result that cannot be stored here is still sent, as it is safer on its issuer than only in memory.
    if (live.entry.report.started) return this.#publish({ ...live.entry, sole: false })
    const unrecorded = { ...live, phase: 'unrecorded', told: false } as const
    this.#live.set(entry.jid, unrecorded)
    return this.#refuseUnrecorded(unrecorded, nowMs)
  }

  /** Updates a running job's report with its pid, or an expected absence. */
  update(jid: string, details: Partial<Report>): InboxEffect[] {
    const live = this.#live.get(jid)
    if (live?.phase !== 'running') return []
    live.report = { ...live.report, ...details }
    return details.absenceMs ? this.#tell(live) : []
  }

  finished(report: Report): InboxEffect[] {
    const live = this.#live.get(report.jid)
    if (live?.phase !== 'running') return []
    return [...this.#close(live, report, live.sole), ...this.#askForWaiting()]
  }

  /** The issuer has the final outcome on its disk, and will sign no further envelope of the job for this minion. */
  acknowledged(issuer: Key, { jid, boot, nowMs: issuerMs }: Ack, nowMs: number): InboxEffect[] {
    const live = this.#live.get(jid)
    const known = this.#finished.get(jid) ?? (live?.phase === 'unrecorded' ? live.entry : undefined)
    if (known?.issuer !== issuer) return []
    const { windowMs } = known
    const entry: Settled = { state: 'settled', jid, issuer, windowMs, boot, untilMs: issuerMs + windowMs }
    this.#live.delete(jid)
    this.#finished.delete(jid)
    this.#settled.set(jid, { entry, mark: this.#options.clocks.of(issuer).mark() })
    this.#sweepSoon(nowMs)
    return [{ type: 'store', entry, sync: false }]
  }

  /** Forgets the jobs of revoked issuers, whose envelopes are void. A result stays while `held` says so. */
  dropIssuers(isRevoked: (issuer: Key) => boolean, held: (jid: string) => boolean): InboxEffect[] {
    const unrecorded = this.#inPhase('unrecorded')
    for (const live of this.#inPhase('judging', 'waiting', 'unrecorded')) {
      if (isRevoked(live.issuer)) this.#live.delete(live.envelope.jid)
    }
    const entries = [
      ...this.#finished.values(),
      ...[...this.#settled.values(), ...unrecorded].map(({ entry }) => entry),
    ]
    return entries.filter(({ jid, issuer }) => isRevoked(issuer) && !held(jid)).map(({ jid }) => this.#erase(jid))
  }

  /** The agent is stopping. What comes from now on is left for its next start. */
  stop(): InboxEffect[] {
    this.#stopping = true
    for (const { envelope } of this.#inPhase('judging')) this.#live.delete(envelope.jid)
    const reason = 'the agent stopped while the job waited for a slot'
    return this.#inPhase('waiting').flatMap((live) => this.#neverStart(live, 'refused', reason))
  }

  cancel(jid: string, reason: string): InboxEffect[] {
    const live = this.#live.get(jid)
    return live ? this.#cancel(live, reason) : []
  }

  tick(nowMs: number): InboxEffect[] {
    const effects = this.#inPhase('running').flatMap((live) => (live.tellAtMs <= nowMs ? this.#tell(live) : []))
    if (this.#sweepAtMs > nowMs) return effects
    this.#sweepAtMs = NEVER
    for (const live of this.#inPhase('unrecorded')) effects.push(...this.#refuseUnrecorded(live, nowMs))
    const toAsk = new Set(this.#inPhase('judging').map(({ issuer }) => issuer))
    for (const { entry, mark } of this.#settled.values()) {
      const clock = this.#options.clocks.of(entry.issuer)
      const bounds = clock.bounds(entry.boot, nowMs)
      const rebooted = clock.sampledSince(mark) && clock.boot !== entry.boot
      if (rebooted || (bounds && bounds.earliestMs > entry.untilMs)) effects.push(this.#erase(entry.jid))
      else if (!bounds) toAsk.add(entry.issuer)
    }
    if (this.#settled.size > 0 || toAsk.size > 0) this.#sweepSoon(nowMs)
    return [...effects, ...[...toAsk].map((issuer) => ({ type: 'ask-time', issuer }) as const)]
  }

  #judge(offer: Offer, mark: number, arrivedMs: number, nowMs: number): InboxEffect[] {
    const { envelope, issuer } = offer
    const clock = this.#options.clocks.of(issuer)
    this.#live.delete(envelope.jid)
    const verdict = clock.judge(envelope.boot, envelope.startByMs, mark, nowMs)
    const standing = verdict === 'stale' || verdict === 'unknown' ? 'free' : this.#options.standing(issuer, envelope)
    if (standing === 'barred' && clock.sampledSince(mark)) return []
    if (standing === 'doubted' && !offer.readOnly) return this.#doubt(offer)
    switch (standing === 'barred' || standing === 'unknown' ? 'unknown' : verdict) {
      case 'stale':
        return []
      case 'unknown':
        this.#live.set(envelope.jid, { ...offer, phase: 'judging', mark, arrivedMs })
        this.#sweepSoon(nowMs)
        return [{ type: 'ask-time', issuer }]
      case 'late': {
        const lateMs = (clock.bounds(envelope.boot, nowMs)?.earliestMs ?? 0) - envelope.startByMs
        const arrivedLateMs = lateMs - (nowMs - arrivedMs)
        const what =
          arrivedLateMs > 0
            ? `it arrived ${formatDuration(arrivedLateMs)}`
            : `the master's clock was not heard until ${formatDuration(lateMs)}`
        return this.#neverStart(offer, 'refused', `${what} after its start deadline`)
      }
      case 'timely':
        return this.#accept(offer, nowMs)
    }
  }

  #accept(offer: Offer, nowMs: number): InboxEffect[] {
    const overloaded = this.#options.overloaded()
    if (overloaded) return this.#neverStart(offer, 'refused', overloaded)
    // A function that only reads needs neither a record nor a slot, so a busy minion still answers a ping.
    if (offer.readOnly) return this.#run(offer, null, nowMs)
    const barred = this.#options.claim?.(offer.envelope)
    if (barred) return this.#neverStart(offer, 'refused', barred)
    const isNext = !this.#inPhase('waiting').some(({ issuer }) => issuer === offer.issuer)
    if (isNext && this.#hasSlot()) return this.#start(offer)
    if (this.#inPhase('waiting').length >= limits.waitingJobsMax) {
      return this.#neverStart(offer, 'refused', `${limits.waitingJobsMax} jobs already wait for a slot on the minion`)
    }
    const waiting = { ...offer, phase: 'waiting' } as const
    this.#live.set(offer.envelope.jid, waiting)
    return this.#tell(waiting)
  }

  #hasSlot(): boolean {
    return this.#inPhase('starting', 'running').filter(({ readOnly }) => !readOnly).length < this.#options.concurrency
  }

  /** A snapshot of this host would hold the waiting jobs too, so each starts only on a fresh answer of its issuer. */
  #askForWaiting(): InboxEffect[] {
    const issuers = new Set(this.#inPhase('waiting').map(({ issuer }) => issuer))
    return [...issuers].map((issuer) => ({ type: 'ask-time', issuer }))
  }

  #startWaiting(issuer: Key): InboxEffect[] {
    return this.#inPhase('waiting').flatMap((live) => {
      const standing = live.issuer === issuer ? this.#options.standing(issuer, live.envelope) : 'unknown'
      if (standing === 'barred') this.#live.delete(live.envelope.jid)
      if (standing === 'doubted') return this.#doubt(live)
      return standing === 'free' && this.#hasSlot() ? this.#start(live) : []
    })
  }

  /** Closes a job that an earlier run may have had. The issuer shows it as `lost`. */
  #doubt(offer: Offer): InboxEffect[] {
    const reason = 'it was sent before this host lost power, or was rolled back or copied, and may have run'
    return this.#close(offer, makeReport(offer.envelope.jid, 'interrupted', { reason, started: false }))
  }

  /** A job is recorded before it runs, so a restart can never run it twice. */
  #start(offer: Offer): InboxEffect[] {
    const { jid, windowMs } = offer.envelope
    const isNew = (this.#live.get(jid)?.phase ?? 'waiting') === 'waiting'
    assert(isNew && !this.#finished.has(jid) && !this.#settled.has(jid), 'a job starts at most once')
    const entry: InboxEntry = { state: 'started', jid, issuer: offer.issuer, windowMs, resume: null }
    this.#live.set(jid, { ...offer, phase: 'starting', entry, stop: null })
    return [{ type: 'store', entry, sync: true }]
  }

  #run(offer: Offer, resumed: Uint8Array | null, nowMs: number): InboxEffect[] {
    const { envelope, issuer } = offer
    const report = makeReport(envelope.jid, 'running', { started: !offer.readOnly })
    // Not `sole` if a crash could repeat the job: a read-only one may run again, and a resumed one be resumed again.
    const sole = !offer.readOnly && resumed === null
    assert(!sole || this.#live.get(envelope.jid)?.phase === 'starting', 'a job is recorded before it runs')
    this.#live.set(envelope.jid, { ...offer, phase: 'running', report, tellAtMs: nowMs + limits.runningReportMs, sole })
    return [{ type: 'run', envelope, issuer, resumed }]
  }

  #cancel(live: Live, reason: string): InboxEffect[] {
    if (live.phase === 'waiting') return this.#neverStart(live, 'cancelled', `${reason}, before it started`)
    if (live.phase === 'starting') live.stop = reason
    return live.phase === 'running' ? [{ type: 'stop', jid: live.envelope.jid, reason }] : []
  }

  #tell(live: Live): InboxEffect[] {
    const { issuer, envelope } = live
    if (live.phase === 'running') {
      live.tellAtMs = NEVER
      return [{ type: 'report', issuer, report: live.report }]
    }
    if (live.phase !== 'waiting') return []
    const reason = `waits for one of the minion's ${this.#options.concurrency} job slots`
    return [{ type: 'report', issuer, report: makeReport(envelope.jid, 'running', { reason, started: false }) }]
  }

  #neverStart(offer: Offer, outcome: 'refused' | 'cancelled', reason: string): InboxEffect[] {
    assert(this.#live.get(offer.envelope.jid)?.phase !== 'running', 'a job that runs is not said never to have started')
    return this.#close(offer, makeReport(offer.envelope.jid, outcome, { reason, started: false }))
  }

  #close(offer: Offer, report: Report, sole = false): InboxEffect[] {
    const { envelope, issuer, readOnly } = offer
    const entry: Finished = { state: 'finished', jid: envelope.jid, issuer, windowMs: envelope.windowMs, report, sole }
    if (readOnly && report.started) return [...this.#publish(entry), { type: 'store', entry, sync: false }]
    this.#live.set(envelope.jid, { envelope, issuer, readOnly, phase: 'closing', entry })
    return [{ type: 'store', entry, sync: true }]
  }

  #publish(entry: Finished): InboxEffect[] {
    this.#live.delete(entry.jid)
    this.#finished.set(entry.jid, entry)
    return [reportOf(entry)]
  }

  /** With no tombstone, a restart would forget a refusal. So the job is refused only once its deadline has passed. */
  #refuseUnrecorded(live: Extract<Live, { phase: 'unrecorded' }>, nowMs: number): InboxEffect[] {
    if (live.told) return []
    const { envelope, issuer } = live
    const { report } = live.entry
    const bounds = this.#options.clocks.of(issuer).bounds(envelope.boot, nowMs)
    live.told = bounds !== undefined && bounds.earliestMs > envelope.startByMs
    if (live.told) return [{ type: 'report', issuer, report: { ...report, onlyBoot: envelope.boot } }]
    this.#sweepAtMs = Math.min(
      this.#sweepAtMs,
      nowMs + (bounds ? envelope.startByMs - bounds.earliestMs + 1 : SWEEP_MS),
    )
    // Without a clock to judge by, silence makes the issuer send an envelope that can be judged.
    if (!bounds) return [{ type: 'ask-time', issuer }]
    const reason = `not started, and will be refused at its start deadline: ${report.reason}`
    return [{ type: 'report', issuer, report: { ...report, outcome: 'running', reason } }]
  }

  #erase(jid: string): InboxEffect {
    this.#finished.delete(jid)
    this.#settled.delete(jid)
    return { type: 'erase', jid }
  }

  #sweepSoon(nowMs: number): void {
    this.#sweepAtMs = Math.min(this.#sweepAtMs, nowMs + SWEEP_MS)
  }

  #inPhase<P extends Live['phase']>(...phases: P[]): Extract<Live, { phase: P }>[] {
    const wanted: string[] = phases
    return [...this.#live.values()].filter((live): live is Extract<Live, { phase: P }> => wanted.includes(live.phase))
  }
}

function reportOf({ issuer, report, sole }: Finished): InboxEffect {
  return { type: 'report', issuer, report, sole }
}
