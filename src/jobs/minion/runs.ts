import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Execution, Executor, JobContext, RunningJob } from '../../functions/executor.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import { filesFor, type JobSpool } from '../../net/bulk/bulk.ts'
import type { RpcClient } from '../../net/rpc/client.ts'
import type { Channel } from '../../net/upstream/channel.ts'
import type { Inherited } from '../../os/processes/process-tracker.ts'
import { formatJid, wallMsOf } from '../../protocol/jid.ts'
import type { Content, Key } from '../../protocol/names.ts'
import type { Envelope, Report } from '../../protocol/statements.ts'
import { decodeValue, encodeValue } from '../../value/codec.ts'
import type { Value } from '../../value/value.ts'
import { makeReport } from '../reports.ts'
import { JobOutput } from './job-output.ts'
import { envelopeOf, JobProcessTracker } from './job-process-tracker.ts'

type Services = Pick<
  AgentContext,
  'bulk' | 'clock' | 'journal' | 'log' | 'membership' | 'parts' | 'pid' | 'processTracker' | 'tables'
>

interface Run extends RunningJob {
  controller: AbortController
  output: JobOutput
  stop: { outcome: 'cancelled' | 'interrupted'; reason: string } | null
  /** The job expects the agent to stop, and is to go on afterwards. */
  away: boolean
  processTracker?: JobProcessTracker
}

export interface RunEvents {
  update(jid: string, details: Partial<Report>): void
  finished(report: Report): void
  ownEnded(): void
}

/** A run that no master issued. */
export interface OwnRun extends Pick<Envelope, 'jid' | 'calls' | 'user'> {
  /** Whether the run's output so far is saved. The caller deletes it. */
  keepsOutput: boolean
}

/** The jobs that are being executed. */
export class Runs {
  /** Sends a job's event, and resolves once it is on the disk. The events feature provides it. */
  emit: ((tag: string, data: Value, cause: { jid: string | null; depth: number }) => Promise<void>) | undefined
  ownCount = 0
  readonly #host: Services
  readonly #executor: Executor
  readonly #channel: Channel
  readonly #rpc: RpcClient
  readonly #events: RunEvents
  readonly #runs = new Map<string, Run>()
  readonly #inherited = new Map<string, Inherited>()
  #lastOwnMs = 0

  constructor(host: Services, executor: Executor, channel: Channel, rpc: RpcClient, events: RunEvents) {
    this.#host = host
    this.#executor = executor
    this.#channel = channel
    this.#rpc = rpc
    this.#events = events
  }

  emitFor(jid: string | null, depth: number): JobContext['emit'] {
    const { emit } = this
    return emit && ((tag, data) => emit(tag, data, { jid, depth }))
  }

  list(): RunningJob[] {
    return [...this.#runs.values()].map(({ jid, calls, user, pid }) => ({ jid, calls, user, pid }))
  }

  /** For a job that the last agent left unfinished: what resumes it, if its command went on without that agent. */
  inherit(jid: string): { envelope: Envelope; note: Uint8Array } | null {
    for (const inherited of this.#host.processTracker?.inherited ?? []) {
      const envelope = envelopeOf(inherited)
      if (envelope?.jid !== jid) continue
      this.#inherited.set(jid, inherited)
      return { envelope, note: encodeValue(null) }
    }
    return null
  }

  async start(envelope: Envelope, issuer: Key, resumed: Uint8Array | null): Promise<void> {
    const { clock, membership, pid, log } = this.#host
    const { jid, calls, user } = envelope
    const output = new JobOutput(this.#host, jid, (offset, text) => {
      this.#channel.send(issuer, { type: 'output', signed: membership.sign('output', { jid, offset, text }) }, true)
    })
    const run: Run = { jid, calls, user, pid, controller: new AbortController(), output, stop: null, away: false }
    run.processTracker = this.#trackerOf(envelope)
    this.#runs.set(jid, run)
    if (envelope.stream) output.stream()
    this.#events.update(jid, { pid })
    log.debug({ jid, fun: calls.map(({ fun }) => fun).join() }, 'job started')

    const startedMs = clock.now()
    const spool = this.#host.bulk?.spools.open(jid)
    const execution = await this.#executor.execute(calls, {
      ...this.#context(run, envelope),
      resumed: resumed ? decodeValue(resumed) : undefined,
      announceAbsence: (forMs, note) => this.#announceAbsence(run, envelope, issuer, forMs, note),
      spool,
    })
    await endProcesses(run)
    const durationMs = Math.round(clock.now() - startedMs)
    let report = await reportOf(run, execution, spool)
    if (execution.whole !== undefined)
      report = (await import('./whole-answer.ts')).withWholeAnswer(report, calls, execution.whole)
    void spool?.close()
    this.#runs.delete(jid)
    output.close()
    this.#events.finished({ ...report, durationMs })
  }

  /** A jid for use on this host alone. It ends in a number that no master has. */
  ownJid(): string {
    const { membership, clock } = this.#host
    const taken = membership.fleet === null ? undefined : membership.roster.masterNumbers()
    let number = 999
    while (taken?.has(number)) number--
    this.#lastOwnMs = Math.max(this.#lastOwnMs + 1, Math.floor(clock.wall()))
    return formatJid(this.#lastOwnMs, number)
  }

  /** Notes a jid from before a restart, so that a clock that has stepped back does not give it out again. */
  usedOwnJid(jid: string): void {
    this.#lastOwnMs = Math.max(this.#lastOwnMs, wallMsOf(jid))
  }

  /** Starts a run that no master issued. The agent's stop waits for it, and for `finished`, as for any job. */
  startOwn({ jid, calls, user, keepsOutput }: OwnRun, finished: (report: Report) => void): void {
    const { clock, pid } = this.#host
    const output = new JobOutput(this.#host, jid, () => {})
    const run: Run = { jid, calls, user, pid, controller: new AbortController(), output, stop: null, away: false }
    run.processTracker = this.#host.processTracker && new JobProcessTracker(this.#host.processTracker)
    const spool = keepsOutput ? this.#host.bulk?.spools.open(jid) : undefined
    const context = { ...this.#context(run, { depth: 0 }), spool, ...(!keepsOutput && { output() {} }) }
    const startedMs = clock.now()
    this.#runs.set(jid, run)
    this.ownCount++
    void this.#executor.execute(calls, context).then(async (execution) => {
      await endProcesses(run)
      const report = await reportOf(run, execution, spool)
      void spool?.close()
      this.#runs.delete(jid)
      output.close()
      finished({ ...report, durationMs: Math.round(clock.now() - startedMs) })
      this.ownCount--
      this.#events.ownEnded()
    })
  }

  stream(jid: string): void {
    this.#runs.get(jid)?.output.stream()
  }

  cancel(jid: string, reason: string): boolean {
    const run = this.#runs.get(jid)
    if (run) stop(run, { outcome: 'cancelled', reason })
    return run !== undefined
  }

  interrupt(reason: string): void {
    for (const run of this.#runs.values()) {
      if (run.processTracker?.isLasting && !run.stop)
        this.#events.update(run.jid, { absenceMs: limits.restartAbsenceMs })
      else if (!run.away) stop(run, { outcome: 'interrupted', reason })
    }
  }

  #trackerOf(envelope: Envelope): JobProcessTracker | undefined {
    const { processTracker } = this.#host
    const inherited = this.#inherited.get(envelope.jid)
    this.#inherited.delete(envelope.jid)
    if (inherited) processTracker?.inherited.delete(inherited)
    return processTracker && new JobProcessTracker(processTracker, envelope, inherited)
  }

  async #announceAbsence(run: Run, envelope: Envelope, issuer: Key, forMs: number, note: Value): Promise<void> {
    const { journal, tables } = this.#host
    const { jid } = run
    const resume = { envelope, note: encodeValue(note) }
    await journal.commit(
      [tables.inbox.put(jid, { state: 'started', jid, issuer, windowMs: envelope.windowMs, resume })],
      true,
    )
    run.away = true
    this.#events.update(jid, { absenceMs: Math.ceil(forMs) })
  }

  #context(run: Run, envelope: Pick<Envelope, 'depth' | 'revision'>): JobContext {
    const { jid, user, controller } = run
    return {
      jid,
      user,
      signal: controller.signal,
      resumed: undefined,
      output: (text) => run.output.append(text),
      spawned: (pid) => {
        run.pid = pid
        this.#events.update(jid, { pid })
      },
      announceAbsence: async () => {},
      parts: this.#host.parts,
      processTracker: run.processTracker,
      depth: envelope.depth,
      emit: this.emitFor(jid, envelope.depth),
      askMaster: (request) => this.#rpc.ask(request, envelope.depth + 1, controller.signal, jid),
      files: filesFor(this.#host, jid, controller.signal, envelope.revision),
      running: () => this.list(),
      cancel: (other) => this.cancel(other, `cancelled by ${user} with job ${jid}`),
    }
  }
}

function stop(run: Run, why: NonNullable<Run['stop']>): void {
  run.stop ??= why
  run.controller.abort(new Error(why.reason))
}

/** What a report holds in place of a large return. */
export function wordsFor(jid: string, { size }: Content): Uint8Array {
  return encodeValue(`[muster: this return has ${size} bytes. See it on a master: muster job show ${jid}]`)
}

/** An outcome is final only when nothing of the job runs. */
async function endProcesses(run: Run): Promise<void> {
  await run.processTracker?.close(() => run.controller.abort(new Error('the job has ended')))
  const reason = run.processTracker?.interruption
  if (reason) run.stop ??= { outcome: 'interrupted', reason }
}

async function reportOf(
  { jid, stop, output }: Run,
  { value, retcode, failure }: Execution,
  spool: JobSpool | undefined,
): Promise<Report> {
  // A job that got to its end before the stop took hold has a real result.
  if (stop && failure !== null) {
    return makeReport(jid, stop.outcome, { reason: stop.reason, value: output.text ? encodeValue(output.text) : null })
  }
  const failed = (reason: string): Report =>
    makeReport(jid, 'failed', { reason, retcode: retcode || 1, value: encodeValue(reason) })
  try {
    const bytes = encodeValue(value)
    const outcome = failure === null ? 'ok' : 'failed'
    const spooled = await spool?.seal(bytes)
    if (spooled) {
      return makeReport(jid, outcome, { reason: failure, retcode, value: wordsFor(jid, spooled), spooled })
    }
    if (bytes.length > limits.resultMaxBytes + limits.resultSlackBytes) {
      return failed(
        `the job ran, but its result of ${bytes.length} bytes is past the limit of ${limits.resultMaxBytes}`,
      )
    }
    return makeReport(jid, outcome, { reason: failure, retcode, value: bytes })
  } catch (error) {
    return failed(`the job ran, but its result cannot be sent: ${messageOf(error)}`)
  }
}
