// Wires a minion's scheduled runs to the executor, the disk and the masters.

import { groupBy } from '../../base/batches.ts'
import { Alarm } from '../../base/clock.ts'
import { messageOf } from '../../base/errors.ts'
import { readStatement } from '../../fleet/signing.ts'
import type { Minion } from '../../jobs/minion/minion.ts'
import { wordsFor } from '../../jobs/minion/runs.ts'
import { makeReport } from '../../jobs/reports.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Channel } from '../../net/upstream/channel.ts'
import type { Key } from '../../protocol/names.ts'
import type { HeldRun } from '../../protocol/scheduled-run.ts'
import type { Report, ScheduledRun, Signed } from '../../protocol/statements.ts'
import { maskCall } from '../../secrets/arguments.ts'
import { Masker } from '../../secrets/masker.ts'
import { hostMemory } from '../../secrets/memory.ts'
import { encodeValue } from '../../value/codec.ts'
import { RunOutbox } from './run-outbox.ts'

type Services = Pick<AgentContext, 'bulk' | 'clock' | 'journal' | 'log' | 'membership' | 'settings' | 'tables'>

export class ScheduledRuns {
  readonly outbox = new RunOutbox()
  readonly #host: Services
  readonly #channel: Channel
  readonly #minion: Minion
  readonly #alarm: Alarm
  /** The runs whose jids are on their way to the disk. */
  readonly #numbering = new Set<string>()

  constructor(host: Services, channel: Channel, minion: Minion) {
    this.#host = host
    this.#channel = channel
    this.#minion = minion
    this.#alarm = new Alarm(host.clock, () => this.#send())
    channel.onReach(() => this.#alarm.after(0))
    channel.on('numbering', ({ signed }) => void this.#number(signed).catch((error) => this.#putOff(error)))
    minion.onAck = (jid) => {
      const run = this.outbox.acknowledged(jid)
      if (run === undefined) return
      host.journal.writeEventually([host.tables.scheduled.delete(run)])
      host.bulk?.spools.release(run)
      this.#alarm.after(0)
    }
  }

  async load(): Promise<void> {
    const { tables } = this.#host
    for await (const [id, held] of tables.scheduled.entries()) {
      this.#minion.runs.usedOwnJid(id)
      if (held.report) this.#queue(id, held)
      else {
        const output = await tables.output.get(id)
        const reason = 'the agent or its host stopped mid-job'
        this.#finish(
          id,
          held.run,
          makeReport(id, 'interrupted', { reason, value: output ? encodeValue(output) : null }),
        )
      }
    }
  }

  /** Resolves when the run has ended. A reported run is synced first, so that a crash shows as `interrupted`. */
  async run(job: Omit<ScheduledRun, 'startedAtMs'>, isReported: boolean): Promise<void> {
    const { journal, tables, clock, settings } = this.#host
    const { runs } = this.#minion
    const { shown } = maskCall(job.call, new Masker(settings.states.secretKeys, hostMemory(settings)))
    const run = { ...job, call: shown, startedAtMs: Math.max(0, Math.floor(clock.wall())) }
    const jid = runs.ownJid()
    if (isReported) await journal.commit([tables.scheduled.put(jid, { run, report: null, numbering: null })], true)
    await new Promise<void>((resolve) =>
      runs.startOwn({ jid, calls: [job.call], user: `schedule:${run.name}`, keepsOutput: isReported }, (report) => {
        if (isReported) this.#finish(jid, run, report)
        resolve()
      }),
    )
  }

  #finish(id: string, run: ScheduledRun, report: Report): void {
    const { journal, tables } = this.#host
    const held = { run, report, numbering: null }
    void journal
      .syncEventually([tables.scheduled.put(id, held), tables.output.delete(id)])
      .then(() => this.#queue(id, held))
  }

  #queue(id: string, { run, report, numbering }: HeldRun): void {
    const numbered = numbering && { jid: readStatement('numbering', numbering).jid, by: numbering.by }
    this.outbox.add(
      id,
      run.name,
      (report?.spooled?.size ?? report?.value?.length ?? 0) + (run.call.typed?.length ?? 0),
      numbered,
    )
    this.#alarm.after(0)
  }

  #send(): void {
    this.outbox.reach(this.#channel.reach(true))
    const actions = this.outbox.drain(this.#host.clock.now())
    const unnumbered = actions.filter(({ type }) => type === 'number')
    for (const [master, some] of groupBy(unnumbered, ({ to }) => to))
      this.#channel.send(master, { type: 'jids-wanted', runs: some.map(({ run }) => run) }, true)
    for (const { type, run, to } of actions)
      if (type === 'deliver') this.#deliver(run, to).catch((error) => this.#putOff(error))
    this.#alarm.at(this.outbox.wakeAtMs)
  }

  async #number(signed: Signed): Promise<void> {
    const { membership, journal, tables } = this.#host
    const numbering = membership.open('numbering', signed)
    if (numbering?.to !== membership.key) return
    const { run, jid } = numbering
    if (!this.outbox.lacksNumber(run) || this.#numbering.has(run)) return
    this.#numbering.add(run)
    try {
      const held = await tables.scheduled.get(run)
      if (held) await journal.commit([tables.scheduled.put(run, { ...held, numbering: signed })], true)
      this.outbox.numbered(run, { jid, by: signed.by })
      this.#alarm.after(0)
    } finally {
      this.#numbering.delete(run)
    }
  }

  async #deliver(id: string, to: Key): Promise<void> {
    const { membership, tables } = this.#host
    const { run, report, numbering } = (await tables.scheduled.get(id)) ?? {}
    if (!run || !report || !numbering) return
    // Masters refuse a jid from a master whose grant was voided, so the run needs a new jid.
    if (!membership.roster.everMaster(numbering.by)) {
      this.outbox.numbered(id, null)
      return this.#alarm.after(0)
    }
    const { jid } = readStatement('numbering', numbering)
    const statement = { run, numbering, report: membership.sign('report', this.#under(jid, id, report)) }
    this.#channel.send(to, { type: 'scheduled', signed: membership.sign('scheduled', statement) }, true)
  }

  #under(jid: string, run: string, report: Report): Report {
    if (!report.spooled) return { ...report, jid }
    if (this.#host.bulk?.spools.numbered(run, jid)) return { ...report, jid, value: wordsFor(jid, report.spooled) }
    return makeReport(jid, 'failed', { reason: "the job ran, but its large result is gone from the minion's disk" })
  }

  /** Only logs the failure, since the outbox retries by itself. */
  #putOff(error: unknown): void {
    this.#host.log.debug({ cause: messageOf(error) }, 'cannot send a scheduled result yet')
  }
}
