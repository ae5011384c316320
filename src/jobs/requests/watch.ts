import { Condition } from '../../base/condition.ts'
import { limits } from '../../base/limits.ts'
import type { JobReply } from '../../protocol/control/fleet-requests.ts'
import type { TargetView } from '../../protocol/control/views.ts'
import type { Update } from '../../protocol/history.ts'
import { type Job, type Progress, type Row, rowBytes } from '../../protocol/history.ts'
import { isFinal } from '../../protocol/outcome.ts'
import { rowKey } from '../../store/tables.ts'
import type { MasterContext } from '../master/context.ts'
import { supersedes } from '../rows.ts'
import { heldCount, issuerDoubt, targetReplies, targetView } from './views.ts'
import type { Reveal } from './whole-answers.ts'

type Services = Pick<
  MasterContext,
  | 'clock'
  | 'hub'
  | 'jobControl'
  | 'jobStore'
  | 'journal'
  | 'membership'
  | 'presenceTracker'
  | 'reportReceiver'
  | 'retries'
  | 'startedMs'
  | 'tables'
>

/** How often a watch polls what sends no notice: the disk's health, and whether the issuer is in reach. */
const LOOK_EVERY_MS = 1000

/** Follows one job for one client. It collects changes from the moment that it is made, and must be closed. */
export class Watch {
  readonly #master: Services
  #job: Job
  readonly #reveal: Reveal
  readonly #wakeUp: Condition
  readonly #unsubscribe: (() => void)[]
  /** By id: what has changed and is not sent yet. Past the buffer's limit only the id is kept, and the row read again. */
  #changed = new Map<string, Row | null>()
  #notes: JobReply[] = []
  #bufferedBytes = 0
  /** By id: the row that the client has, without its result. */
  readonly #shown = new Map<string, Row>()
  readonly #awaited = new Set<string>()
  readonly #offsets = new Map<string, number>()
  #doubt: string | null = null
  #diskFailure: string | null = null
  #paused = false
  progress: Progress | null = null

  constructor(master: Services, job: Job, stream: boolean, reveal: Reveal = (view) => view) {
    this.#reveal = reveal
    this.#master = master
    this.#job = job
    this.#wakeUp = new Condition(master.clock)
    this.#unsubscribe = [master.jobStore.watch(job.jid, (update) => this.#hear(update))]
    if (stream)
      this.#unsubscribe.push(master.reportReceiver.onOutput(job.jid, (...piece) => this.#hearOutput(...piece)))
  }

  /** The job as it is stored, once it has been. */
  get job(): Job {
    return this.#job
  }

  close(): void {
    for (const unsubscribe of this.#unsubscribe) unsubscribe()
  }

  /** Every target as it is stored now. */
  async *stored(progress: Progress): AsyncIterable<JobReply> {
    this.#hearPause(this.progress ?? progress)
    for await (const rows of this.#master.jobStore.rows(this.#job.jid)) yield* this.#show(rows)
  }

  /** Each change, until every target is final, lost, or held for later. */
  async *changes(signal: AbortSignal): AsyncIterable<JobReply> {
    const count = heldCount(this.#master, this.#job)
    while (!signal.aborted) {
      yield* this.#look()
      const changed = this.#changed
      const notes = this.#notes
      this.#changed = new Map()
      this.#notes = []
      this.#bufferedBytes = 0
      yield* notes
      yield* this.#show([...changed.values()].filter((row) => row !== null))
      for (const [id, row] of changed) if (!row) yield* this.#show(await this.#read(id))
      if (this.#awaited.size === 0 && (this.#shown.size >= count || this.#doubt !== null)) return
      if (this.#changed.size + this.#notes.length === 0) await this.#wakeUp.wait(LOOK_EVERY_MS, signal)
    }
  }

  async #read(id: string): Promise<Row[]> {
    const row = await this.#master.tables.rows.get(rowKey(this.#job.jid, id))
    return row ? [row] : []
  }

  *#look(): Iterable<JobReply> {
    const { failure } = this.#master.journal
    if (failure && !this.#diskFailure) {
      yield {
        type: 'notice',
        text: `this master cannot write to its disk (${failure}). Results wait on their minions until it can.`,
      }
    }
    this.#diskFailure = failure
    const doubt = issuerDoubt(this.#master, this.#job)
    if ((doubt === null) === (this.#doubt === null)) return
    this.#doubt = doubt
    yield* this.#views([...this.#shown.values()].filter((row) => row.open))
  }

  /** A client that has been shown a final outcome is never shown another. */
  #show(rows: Row[]): Iterable<JobReply> {
    const news = rows.filter((row) => {
      const shown = this.#shown.get(row.id)
      return !shown || (shown.open && supersedes(row, shown))
    })
    for (const row of news) this.#shown.set(row.id, row.report ? { ...row, report: null } : row)
    return this.#views(news)
  }

  #views(rows: Row[]): Iterable<JobReply> {
    const views = rows.map((row) => this.#reveal(targetView(this.#job, row, this.#doubt), row))
    for (const view of views) {
      if (isAwaited(view)) this.#awaited.add(view.id)
      else this.#awaited.delete(view.id)
    }
    return targetReplies(views)
  }

  #hear({ job, rows, progress }: Update): void {
    this.#job = job
    this.progress = progress ?? this.progress
    if (progress) this.#hearPause(progress)
    for (const row of rows) {
      this.#bufferedBytes += rowBytes(row)
      this.#changed.set(row.id, this.#bufferedBytes > limits.watchBufferMaxBytes ? null : row)
    }
    this.#wakeUp.notify()
  }

  #hearPause({ open, paused }: Progress): void {
    if (!open || paused === this.#paused) return
    this.#paused = paused
    const text = paused ? `the rollout is paused. To go on: muster job resume ${this.#job.jid}` : 'the rollout goes on'
    this.#notes.push({ type: 'notice', text })
  }

  #hearOutput(id: string, offset: number, text: string): void {
    const seen = this.#offsets.get(id) ?? 0
    if (offset + text.length <= seen || this.#bufferedBytes > limits.watchBufferMaxBytes) return
    if (offset > seen)
      this.#notes.push({ type: 'notice', text: `${id}: ${offset - seen} characters of output were not streamed` })
    this.#notes.push({ type: 'output', id, text: text.slice(Math.max(0, seen - offset)) })
    this.#offsets.set(id, offset + text.length)
    this.#bufferedBytes += text.length
    this.#wakeUp.notify()
  }
}

function isAwaited({ outcome, held }: TargetView): boolean {
  return !isFinal(outcome) && outcome !== 'lost' && !held
}
