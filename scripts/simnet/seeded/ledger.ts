// What really happened in a history, as no agent can know it. Each entry is checked as it is made.
import * as v from 'valibot'
import { isNamed } from '../../../src/fleet/keys.ts'
import { readStatement } from '../../../src/fleet/signing.ts'
import type { TargetView } from '../../../src/protocol/control/views.ts'
import { Job, Progress, Row } from '../../../src/protocol/history.ts'
import { InboxEntry } from '../../../src/protocol/inbox-entry.ts'
import type { Submission } from '../../../src/protocol/job.ts'
import { Payload, readChecked } from '../../../src/protocol/messages.ts'
import { type Report, Signed } from '../../../src/protocol/statements.ts'
import type { Write } from '../../../src/store/disk.ts'
import { decode } from '../../../src/value/codec.ts'
import type { Life } from './life.ts'
import type { Machine } from './machine.ts'
import { checkRowsOfRollout, checkRunOfRollout } from './rollout-checks.ts'
import { checkStart, isUnaware } from './run-checks.ts'
import { holds, RESULT, revealed } from './secrecy.ts'
import type { Stage } from './stage.ts'
import { describeOutcome } from './transcript.ts'

export interface Run {
  target: TargetRecord
  machine: Machine
  /** Unique to this run. */
  value: string
  end: 'ok' | 'failed' | 'stopped' | 'died' | null
}

/** What an operator asked for. */
export interface Order {
  issuer: Machine
  submission: Submission
  atMs: number
  readOnly: boolean
  /** The ids that it names, worked out without the agent's matcher. */
  matches: string[]
}

export interface JobRecord extends Order {
  jid: string
  targets: Map<string, TargetRecord>
  cancelAsked: boolean
  /** Its issuer has since gone back to an earlier disk, so what that disk holds of it says nothing of the past. */
  forgotten?: boolean
  /** Its issuer then went on with it, as no peer had told it. So it has two pasts, which need not agree. */
  forked?: boolean
  /** While its issuer's disk has it as paused: under which steer, and how many targets had been sent it then. */
  pause?: { steers: number; sent: number }
}

export interface TargetRecord {
  job: JobRecord
  id: string
  /** For messages. */
  name: string
  /** As it is on the issuer's disk, and when it first stood there as sent and as lost. */
  row: Row
  sentMs?: number
  lostMs?: number
  runs: Run[]
  /** When its minion last said that it waits for a slot, in which life. */
  waiting?: { life: Life | undefined; sinceMs: number }
  /** The final report on its minion's disk. */
  synced?: Report
  gossiped: boolean
  /** By master: what it showed last. */
  shown: Map<Machine, TargetView>
  /** The first final outcome that any master showed. */
  final?: TargetView
}

export class Ledger {
  /** By the name of the user that gave it, which is unique to an order. */
  readonly orders = new Map<string, Order>()
  /** By jid: the jobs that reached their issuer's disk. */
  readonly jobs = new Map<string, JobRecord>()
  /** Hears of each run as it starts and ends: the moments at which a fault is most likely to do harm. */
  onRun: (target: TargetRecord) => void = () => {}
  readonly #stage: Stage
  readonly #running = new Set<Run>()
  #runCount = 0

  constructor(stage: Stage) {
    this.#stage = stage
  }

  get isIdle(): boolean {
    return this.#running.size === 0
  }

  started(machine: Machine, life: Life, jid: string, resumed: boolean): Run {
    const target = this.jobs.get(jid)?.targets.get(machine.id)
    if (!target) {
      this.#stage.violate(`${machine.id} ran ${jid}, but is no target of it on its issuer's disk`)
      throw this.#stage.timeline.failure
    }
    this.#stage.say?.(machine.id, `* ${resumed ? 'resumes' : 'runs'} ${jid}`)
    this.#stage.tally.count('run')
    const run: Run = { target, machine, value: `${RESULT} ${++this.#runCount}`, end: null }
    if (!resumed) this.#check(target.name, checkStart(target, machine, life, this.#stage.nowMs))
    target.runs.push(run)
    this.#running.add(run)
    if (!target.job.readOnly && !target.job.forgotten) this.#check(jid, checkRunOfRollout(target.job))
    this.onRun(target)
    return run
  }

  ended(run: Run, how: NonNullable<Run['end']>): void {
    run.end = how
    this.#running.delete(run)
    if (how !== 'died') this.onRun(run.target)
    this.#stage.say?.(run.target.id, `* ends ${run.target.job.jid}: ${how}`)
  }

  died(machine: Machine): void {
    for (const run of this.#running) if (run.machine === machine) this.ended(run, 'died')
  }

  /** The host has gone back to an earlier state. */
  forgot(machine: Machine): void {
    for (const job of this.jobs.values()) {
      job.forgotten ||= job.issuer === machine
      for (const target of job.targets.values()) {
        target.shown.delete(machine)
        if (target.id === machine.id) target.synced = undefined
      }
    }
  }

  /** Hears all that a host seals, and notes its word that a job waits for a slot. */
  sealed(machine: Machine, bytes: Uint8Array): void {
    const payload = holds(bytes, 'job slots') ? readChecked(Payload, bytes) : undefined
    if (payload?.type !== 'report') return
    const { jid } = readStatement('report', payload.signed)
    const target = this.jobs.get(jid)?.targets.get(machine.id)
    if (!target || (target.waiting && target.waiting.life === machine.life)) return
    target.waiting = { life: machine.life, sinceMs: this.#stage.nowMs }
    this.#stage.tally.count('wait for a slot')
  }

  published(data: Uint8Array): void {
    const { jid, targets } = readStatement('envelope', v.parse(Signed, decode(data)))
    const job = this.jobs.get(jid)
    if (revealed(data)) this.#stage.violate(`${jid} was published with ${revealed(data)} in plain text`)
    if (!job) this.#stage.violate(`${jid} was published before it was on its issuer's disk`)
    for (const target of job?.targets.values() ?? []) {
      if (target.row.key === null || !isNamed(target.row.key, targets)) continue
      if (target.gossiped && !target.job.forgotten)
        this.#stage.violate(`${target.name} was published twice, but waiting publishes nothing`)
      target.gossiped = true
    }
  }

  /** Hears each write once it is sure to survive a power cut. */
  synced(machine: Machine, writes: Write[], issuedMs: number): void {
    const touched = new Map<JobRecord, Progress>()
    const submitted: JobRecord[] = []
    for (const { key, value } of writes) {
      if (!value) continue
      const [table, jid = ''] = key.split('/')
      const job = this.jobs.get(jid)
      if (table === 'job' && !job) submitted.push(...this.#submitted(machine, v.parse(Job, decode(value))))
      if (table === 'inbox' && job && !job.readOnly)
        this.#filed(job.targets.get(machine.id), v.parse(InboxEntry, decode(value)))
      if (job?.issuer !== machine) continue
      if (table === 'row') this.#decided(job, v.parse(Row, decode(value)), issuedMs, !submitted.includes(job))
      if (table === 'progress' && job.submission.rollout && !job.forgotten)
        touched.set(job, v.parse(Progress, decode(value)))
    }
    for (const { jid, targets, matches, submission } of submitted) {
      const ids = [...targets.keys()]
      const count = Math.min(submission.subset ?? matches.length, matches.length)
      if (ids.length === count && ids.every((id) => matches.includes(id))) continue
      this.#stage.violate(`${jid} has the targets ${ids.join()}, where ${count} of ${matches.join()} were asked for`)
    }
    for (const [job, progress] of touched) this.#check(job.jid, checkRowsOfRollout(job, progress, issuedMs))
  }

  #submitted(machine: Machine, { jid, user }: Job): JobRecord[] {
    const order = this.orders.get(user)
    if (order?.issuer !== machine || !this.orders.delete(user)) {
      this.#stage.violate(`${machine.id} stored ${jid}, which no operator submitted there`)
      return []
    }
    const job = { ...order, jid, targets: new Map(), cancelAsked: false }
    this.jobs.set(jid, job)
    return [job]
  }

  #decided(job: JobRecord, row: Row, issuedMs: number, fixed: boolean): void {
    const { id } = row
    const name = `${job.jid} on ${id}`
    if (fixed && !job.targets.has(id)) this.#stage.violate(`${name} became a target after the submission`)
    const target: TargetRecord = job.targets.get(id) ?? {
      job,
      id,
      name,
      row,
      runs: [],
      gossiped: false,
      shown: new Map(),
    }
    job.targets.set(id, target)
    if (row.abandoned && !target.row.abandoned) this.#stage.tally.count('past lost-wait')
    target.row = row
    job.forked ||= isUnaware(job)
    if (row.outcome === 'sent' || (row.outcome === 'lost' && !job.forgotten)) target.sentMs ??= issuedMs
    if (row.outcome === 'lost') target.lostMs ??= issuedMs
    this.#stage.say?.(job.issuer.id, `stored ${name}: ${describeOutcome(row)}`)
  }

  #filed(target: TargetRecord | undefined, entry: InboxEntry): void {
    if (!target || entry.state !== 'finished' || !entry.report.started) return
    // A job that was resumed again, as its first result never reached the disk, has two true results.
    if (target.runs.slice(0, -1).every(({ end }) => end === 'died')) target.synced ??= entry.report
    // So has one that a clone resumed too. What a master shows must then be the result of one of the runs.
    else if (new Set(target.runs.map(({ machine }) => machine)).size > 1) target.synced = undefined
  }

  #check(subject: string, problem: string | undefined): void {
    if (problem) this.#stage.violate(`${subject} ${problem}`)
  }
}
