// Wires the inbox and the outbox to the disk, the channel and the executor.

import { Alarm } from '../../base/clock.ts'
import { Condition } from '../../base/condition.ts'
import { formatDuration } from '../../base/duration.ts'
import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { governs } from '../../fleet/authority.ts'
import { isNamed } from '../../fleet/keys.ts'
import { unsigned } from '../../fleet/signing.ts'
import type { Executor } from '../../functions/executor.ts'
import { OwnGrains } from '../../inventory/own-grains.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { RpcClient } from '../../net/rpc/client.ts'
import { SealedOffers } from '../../net/sealing/sealed-offers.ts'
import type { Channel } from '../../net/upstream/channel.ts'
import type { InboxEntry } from '../../protocol/inbox-entry.ts'
import { masterNumberOf } from '../../protocol/jid.ts'
import type { Key } from '../../protocol/names.ts'
import type { Envelope, Report, Signed } from '../../protocol/statements.ts'
import { encodeValue } from '../../value/codec.ts'
import { Inbox, type InboxEffect } from '../inbox.ts'
import { type Delivery, Outbox } from '../outbox.ts'
import { makeReport } from '../reports.ts'
import { RecentJobs } from './recent-jobs.ts'
import { repairInbox } from './repair-inbox.ts'
import { RetryGuard } from './retry-guard.ts'
import { Runs } from './runs.ts'
import { TenancyBidder } from './tenancy-bidder.ts'

type Services = Pick<
  AgentContext,
  | 'boot'
  | 'bulk'
  | 'cipher'
  | 'clock'
  | 'clockOriginMs'
  | 'journal'
  | 'keyring'
  | 'log'
  | 'marks'
  | 'membership'
  | 'nonce'
  | 'parts'
  | 'pid'
  | 'processTracker'
  | 'provenance'
  | 'random'
  | 'settings'
  | 'tables'
>

/** After the grace for running jobs: how long their processes get to end, and then their reports to be taken. */
const LAST_WORDS_MS = limits.killGraceMs + limits.killWaitMs + 1000
const LAST_ACKS_MS = 500
/** How long a read-only job's result waits for its acknowledgement, before it is written after all. */
const UNWRITTEN_MAX_MS = 8000

export class Minion {
  readonly runs: Runs
  readonly grains: OwnGrains
  readonly recent: RecentJobs
  readonly tenancyBidder: TenancyBidder
  readonly outbox = new Outbox()
  /** Notified whenever a job has moved on. */
  readonly progressed: Condition
  /** Hears of each job that has run here. */
  onRan: ((report: Report) => void) | undefined
  /** Hears of each result that a master has acknowledged. */
  onAck: ((jid: string) => void) | undefined
  readonly #host: Services
  readonly #channel: Channel
  readonly #executor: Executor
  readonly #inbox: Inbox
  readonly #retries: RetryGuard
  readonly #sealedOffers: SealedOffers
  readonly #alarm: Alarm
  /** By jid: the results of read-only jobs that are on their way to a master, and not on the disk. */
  readonly #unwritten = new Map<string, InboxEntry>()
  readonly #writeLate: Alarm
  /** The reports that a job never started, or was found unfinished. A snapshot of this host could make those wrongly. */
  readonly #inferred = new WeakMap<Signed, Report>()

  constructor(host: Services, channel: Channel, rpc: RpcClient, executor: Executor) {
    const { clock, membership, settings } = host
    this.#host = host
    this.#channel = channel
    this.#executor = executor
    this.progressed = new Condition(clock)
    this.grains = new OwnGrains(host, executor, channel)
    this.recent = new RecentJobs(host)
    this.tenancyBidder = new TenancyBidder(host, channel)
    this.#retries = new RetryGuard(host.tables)
    this.#inbox = new Inbox({
      clocks: channel.clocks,
      concurrency: settings.concurrentJobs,
      standing: (issuer, envelope) => this.tenancyBidder.standing(issuer, envelope),
      claim: (envelope) => this.#retries.take(envelope),
      overloaded: () =>
        this.outbox.bytes > limits.outboxMaxBytes || (host.bulk?.spools.bytes ?? 0) > limits.spoolMaxBytes
          ? 'the minion is full of results that no master has taken'
          : null,
    })
    this.runs = new Runs(host, executor, channel, rpc, {
      update: (jid, details) => this.#perform(this.#inbox.update(jid, details)),
      ownEnded: () => this.progressed.notify(),
      finished: (report) => {
        this.onRan?.(report)
        // Otherwise the alarm would still wake for the "running" report that a short job never sends.
        this.#alarm.clear()
        this.#perform(this.#inbox.finished(report))
        this.#alarm.at(this.outbox.wakeAtMs)
      },
    })
    this.#sealedOffers = new SealedOffers(host, channel, (...opened) => this.offered(...opened))
    this.#writeLate = new Alarm(clock, () => this.#writeUnwritten())
    this.#alarm = new Alarm(clock, () => {
      this.#deliver(this.outbox.tick(clock.now()))
      this.#perform(this.#inbox.tick(clock.now()))
    })

    channel.on('offer', ({ signed }) => {
      const envelope = membership.open('envelope', signed)
      if (envelope) this.offered(envelope, signed.by)
    })
    channel.on('ack', ({ signed }) => this.#acknowledged(signed))
    channel.onClock((master) => {
      this.#deliver(this.outbox.resend(master, (signed) => this.#inferred.has(signed), clock.now()))
      this.#perform(this.#inbox.clocked(master, clock.now()))
    })
    channel.onReach(() => this.#deliver(this.outbox.reach(channel.reach(true), clock.now())))
    membership.onChange(() => this.#dropRevoked())
  }

  get waiting(): number {
    return this.#inbox.waiting
  }

  get hasJobs(): boolean {
    return this.#inbox.busy + this.#inbox.waiting + this.runs.ownCount > 0
  }

  async load(): Promise<void> {
    await this.tenancyBidder.load()
    await this.grains.load()
    await this.recent.load()
    await this.#retries.load()
  }

  /** Takes up the jobs that the last agent left. Whatever their functions may use must be loaded by now. */
  async resume(): Promise<void> {
    const { tables, clock } = this.#host
    repairInbox(this.#host, (jid) => this.runs.inherit(jid) !== null)
    const outputs = await tables.output.all()
    const entries = await tables.inbox.all()
    const named = [...entries.values()].filter((entry) => entry.state === 'finished' && entry.report.spooled)
    const wanted = new Set(named.map(({ jid }) => jid))
    for await (const [run, { report }] of tables.scheduled.entries()) if (report?.spooled) wanted.add(run)
    const spooled = await this.#host.bulk?.spools.keepOnly(wanted)
    for (const [jid, entry] of entries) {
      if (entry.state === 'finished' && entry.report.spooled && !spooled?.has(jid))
        entry.report = makeReport(jid, 'failed', {
          reason: "the job ran, but its large result is gone from the minion's disk",
        })
      if (entry.state === 'started') entry.resume ??= this.runs.inherit(jid)
      const output = outputs.get(jid)
      this.#perform(this.#inbox.load(entry, output ? encodeValue(output) : null, clock.now()))
    }
    this.#dropRevoked()
  }

  /** Takes an envelope whose signature has been checked. Only a target starts it, and only for a master of its site. */
  offered(envelope: Envelope, signer: Key): void {
    const { membership } = this.#host
    const { self } = membership
    const issuer = envelope.cancel?.issuer ?? signer
    if (!self || !isNamed(self.key, envelope.targets) || !governs(membership.grant(signer), self.site)) return
    if (membership.roster.everMaster(issuer)?.master?.number !== masterNumberOf(envelope.jid)) return
    // A sealed question shows the master that this minion needs no probe.
    if (envelope.probe) this.#channel.askTime(signer)
    else if (envelope.sealed) this.#sealedOffers.add(envelope, signer)
    else this.#take(envelope, issuer, signer)
  }

  #take(envelope: Envelope, issuer: Key, signer: Key): void {
    const { clock } = this.#host
    if (envelope.stream) this.runs.stream(envelope.jid)
    this.recent.offered(envelope, issuer)
    // Only the issuer's own envelopes carry its clock.
    const timed = issuer === signer ? envelope : { ...envelope, boot: '' }
    const readOnly = envelope.cancel === null && this.#executor.isReadOnly(envelope.calls)
    this.#perform(this.#inbox.offer({ envelope: timed, issuer, readOnly }, clock.now()))
  }

  /** Gives running jobs their grace, interrupts the rest, and lets the last reports out. */
  async stop(): Promise<void> {
    const idle = (): boolean => this.#inbox.busy === 0 && this.runs.ownCount === 0
    this.#perform(this.#inbox.stop())
    if (!(await this.progressed.until(idle, limits.stopGraceMs))) {
      this.runs.interrupt(`the agent was stopped, and the job did not end within ${formatDuration(limits.stopGraceMs)}`)
      await this.progressed.until(idle, LAST_WORDS_MS)
    }
    await this.progressed.until(() => this.outbox.size === 0 || this.#channel.reach(true).size === 0, LAST_ACKS_MS)
    this.#writeUnwritten()
    this.tenancyBidder.stop()
  }

  #acknowledged(signed: Signed): void {
    const { membership, clock } = this.#host
    const ack = membership.open('ack', signed)
    if (!ack || !isNamed(membership.key, ack.targets)) return
    if (!governs(membership.grant(signed.by), membership.self?.site ?? null)) return
    this.onAck?.(ack.jid)
    this.tenancyBidder.acknowledged(signed.by, ack)
    const byIssuer = this.outbox.acknowledged(ack.jid, signed.by)
    this.#perform(this.#inbox.acknowledged(signed.by, ack, clock.now()))
    if (!byIssuer) this.#dropRevoked()
  }

  #dropRevoked(): void {
    const { membership } = this.#host
    const isRevoked = (issuer: Key): boolean => !membership.grant(issuer)
    this.#perform(this.#inbox.dropIssuers(isRevoked, (jid) => this.outbox.holdsOnlyCopy(jid)))
  }

  #perform(effects: InboxEffect[]): void {
    const { journal, tables } = this.#host
    for (const effect of effects) {
      switch (effect.type) {
        case 'store':
          if (effect.sync || !this.#putOff(effect.entry)) this.#store(effect.entry, effect.sync)
          break
        case 'erase':
          this.outbox.remove(effect.jid)
          this.#unwritten.delete(effect.jid)
          this.#host.bulk?.spools.release(effect.jid)
          journal.writeEventually([tables.inbox.delete(effect.jid), tables.output.delete(effect.jid)])
          break
        case 'run':
          void this.runs.start(effect.envelope, effect.issuer, effect.resumed)
          break
        case 'stop':
          this.runs.cancel(effect.jid, effect.reason)
          break
        case 'report':
          this.#report(effect.issuer, effect.report, effect.sole ?? false)
          break
        case 'ask-time':
          this.#channel.askTime(effect.issuer)
          break
      }
    }
    this.#alarm.at(this.#inbox.wakeAtMs)
    this.progressed.notify()
  }

  /** Delays writing a read-only job's result, which needs no sync: nearly always a master acknowledges it first. */
  #putOff(entry: InboxEntry): boolean {
    if (entry.state !== 'finished' || entry.report.spooled || !this.#channel.reach(true).has(entry.issuer)) return false
    this.#unwritten.set(entry.jid, entry)
    this.#writeLate.after(UNWRITTEN_MAX_MS)
    return true
  }

  #writeUnwritten(): void {
    for (const entry of this.#unwritten.values()) this.#store(entry, false)
  }

  #store(entry: InboxEntry, sync: boolean): void {
    const { journal, tables, clock } = this.#host
    if (this.#unwritten.delete(entry.jid) && this.#unwritten.size === 0) this.#writeLate.clear()
    if (entry.state === 'finished') this.recent.reported(entry.report)
    const writes = [tables.inbox.put(entry.jid, entry), ...this.recent.writes(), ...this.tenancyBidder.writes()]
    if (entry.state !== 'started') writes.push(tables.output.delete(entry.jid))
    else writes.push(...this.#retries.writes(entry.jid))
    if (!sync) {
      journal.writeBestEffort(writes)
      return
    }
    journal.commit(writes, true).then(
      () => this.#perform(this.#inbox.stored(entry, null, clock.now())),
      (error) => {
        if (entry.state === 'finished' && entry.report.started) void journal.syncEventually(writes)
        this.#perform(this.#inbox.stored(entry, messageOf(error), clock.now()))
      },
    )
  }

  #report(issuer: Key, report: Report, sole: boolean): void {
    const { membership, clock, settings } = this.#host
    const isInferred = !sole && (report.outcome === 'interrupted' || (report.outcome !== 'running' && !report.started))
    const signed = unsigned(membership.key, 'report', report)
    if (isInferred) this.#inferred.set(signed, report)
    this.recent.reported(report)
    if (report.outcome === 'running') {
      this.#send({ to: issuer, issuer, signed }, false)
      return
    }
    this.#deliver(this.outbox.put(report.jid, issuer, signed, sole, clock.now()))
    if (!membership.grant(issuer)) this.#dropRevoked()
    if (settings.directReturns && !this.#channel.reach(true).has(issuer)) {
      const reason = 'it has finished, and holds its result until it can reach the master directly (direct_returns)'
      const holding = makeReport(report.jid, 'running', { reason, started: sole })
      this.#send({ to: issuer, issuer, signed: unsigned(membership.key, 'report', holding) }, false)
    }
  }

  /** For the issuer, the seal is proof enough. Any other master has to show the issuer a signature. */
  #send({ to, issuer, signed }: Delivery, secret: boolean): void {
    const { membership } = this.#host
    const inferred = this.#inferred.get(signed)
    // Only the issuer's clock, read over the present route, shows whether this run has come back from a snapshot.
    if (inferred && !this.tenancyBidder.hasAnswerOf(issuer)) {
      this.#channel.askTime(issuer)
      return
    }
    const stamped = inferred ? unsigned(membership.key, 'report', { ...inferred, run: this.tenancyBidder.run }) : signed
    const needsSignature = to !== issuer || this.#channel.predatesSealing(to)
    const proven = needsSignature ? membership.signLate('report', stamped) : stamped
    this.#channel.send(to, { type: 'report', signed: proven }, secret)
  }

  #deliver(deliveries: Delivery[]): void {
    for (const delivery of deliveries) this.#send(delivery, true)
    this.#alarm.at(this.outbox.wakeAtMs)
  }
}
