// Reacts to the events that this master owns. Its position in the log is synced with each reaction that it begins.

import { Alarm, sleep } from '../../base/clock.ts'
import { Condition } from '../../base/condition.ts'
import { MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { planJob } from '../../jobs/requests/submit.ts'
import { ALL_PERMISSIONS } from '../../protocol/control/caller.ts'
import type { Submission } from '../../protocol/job.ts'
import type { Key } from '../../protocol/names.ts'
import type { Source } from '../../render/context.ts'
import { SourceError } from '../../render/source-error.ts'
import type { Write } from '../../store/disk.ts'
import type { ReactorPlace } from '../../store/event-tables.ts'
import { encodeValue } from '../../value/codec.ts'
import { Events, type FleetEvent } from '../events/index.ts'
import { startCall } from '../runners/index.ts'
import type { ReactorAssignments } from './assignments.ts'
import { assignGlobs, globMatches } from './election.ts'
import { reactorOptions } from './options.ts'
import { type Checkpoint, ReactionJobs } from './reaction-jobs.ts'
import { type Action, type Reaction, renderReactions } from './reactor-file.ts'
import { REACTOR_USER, ReactorFiles } from './reactor-files.ts'
import { MISSING, ReactorGuard } from './reactor-guard.ts'

const RETRY_MS = 1000
/** Skipping an event twice does no harm, so a position that follows no reaction is written late, and not synced. */
const SAVE_AFTER_MS = 1000

export class Reactor {
  readonly #master: MasterContext
  readonly #events: Events
  readonly #assignments: ReactorAssignments
  readonly #signal: AbortSignal
  readonly #files: ReactorFiles
  readonly #guard = new ReactorGuard()
  readonly #save: Alarm
  readonly #runnerEnded: Condition
  /** Reactor files by pattern. Cleared for each page of events, so that every event meets the files' newest text. */
  readonly #found = new Map<string, Promise<Source[]>>()
  #jobs: ReactionJobs
  #place: ReactorPlace
  /** The last position that is on the disk. It trails `#place` by the jobs that are not stored yet. */
  #safePlace: ReactorPlace
  #runners = 0
  #isBusy = false

  constructor(master: MasterContext, assignments: ReactorAssignments, place: ReactorPlace, signal: AbortSignal) {
    const { clock, journal } = master
    this.#master = master
    this.#events = master.parts.get(Events)
    this.#assignments = assignments
    this.#place = place
    this.#safePlace = place
    this.#jobs = new ReactionJobs(master, () => this.#checkpoint())
    this.#signal = signal
    this.#files = new ReactorFiles(master)
    this.#runnerEnded = new Condition(clock)
    this.#save = new Alarm(clock, () => {
      if (!this.#isBusy) journal.writeBestEffort(this.#checkpoint().writes)
    })
  }

  warnings(): string[] {
    return this.#guard.warnings(this.#master.clock.wall())
  }

  /** Follows the event log. After a store failure, it resumes from the last stored position. */
  async run(): Promise<void> {
    const { clock, log } = this.#master
    while (!this.#signal.aborted) {
      await this.#follow().catch((error) => log.debug({ cause: messageOf(error) }, 'the reactor waits for the store'))
      await this.#jobs.settled().catch(() => {})
      this.#place = this.#safePlace
      this.#jobs = new ReactionJobs(this.#master, () => this.#checkpoint())
      await sleep(clock, RETRY_MS)
    }
  }

  async #follow(): Promise<void> {
    const { membership, restoration } = this.#master
    const matches = (tag: string): boolean =>
      this.#assignments.candidates().some(({ rules }) => rules.some(({ glob }) => globMatches(glob, tag)))
    const query = { since: this.#place.cursor, follow: true, own: true, handovers: true, matches }
    for await (const page of this.#events.read(query, this.#signal)) {
      if (page.gap) this.#report('the event log', 'gap', `it fell behind: ${page.gap}`)
      this.#isBusy = true
      this.#found.clear()
      for (const event of page.events) {
        if (this.#place.id !== event.id) this.#place = { cursor: this.#place.cursor, id: event.id, begun: [] }
        if ((await restoration.isNews(event, this.#signal)) && membership.self) await this.#react(event)
        if (this.#signal.aborted) return
        this.#place = { cursor: event.cursor, id: null, begun: [] }
      }
      await this.#jobs.settled()
      this.#place = { ...this.#place, cursor: page.cursor }
      this.#safePlace = this.#place
      this.#isBusy = false
      this.#save.after(SAVE_AFTER_MS)
    }
  }

  async #react(event: FleetEvent): Promise<void> {
    const { membership, settings } = this.#master
    const assignment = event.handover
      ? new Map([[membership.key, event.handover]])
      : assignGlobs(event, membership.key, this.#assignments.candidates())
    const globs = assignment.get(membership.key) ?? []
    assignment.delete(membership.key)
    if (assignment.size > 0) await this.#once('handover', (also) => this.#handOver(event, assignment, also))

    const rules = reactorOptions
      .of(settings)
      .rules.filter(({ glob }) => globs.includes(glob) && globMatches(glob, event.tag))
    const sources = new Map<string, Source>()
    for (const pattern of new Set(rules.flatMap(({ files }) => files))) {
      try {
        const found = this.#found.get(pattern) ?? this.#files.find(pattern, this.#signal)
        this.#found.set(pattern, found)
        for (const source of await found) sources.set(source.file, source)
        this.#guard.found(pattern)
      } catch (error) {
        this.#report(pattern, MISSING, messageOf(error))
      }
    }
    for (const source of sources.values())
      for (const reaction of await this.#render(source, event)) await this.#perform(reaction, source.file, event)
  }

  async #handOver(event: FleetEvent, assignment: Map<Key, string[]>, also: Write[]): Promise<void> {
    const copy = { ...this.#events.compose(event.tag, {}, event), data: encodeValue(event.data) }
    const copies = [...assignment].map(([owner, handover], at) => ({
      ...copy,
      id: `${copy.id}/${at}`,
      owner,
      handover,
    }))
    await this.#events.log.append(copies, also)
  }

  async #render(source: Source, event: FleetEvent): Promise<Reaction[]> {
    const { file, text } = source
    const { clock } = this.#master
    const admit = (): void => {
      const loop = this.#guard.loopIn(file, event.depth, clock.now())
      if (loop) throw new MusterError('failed', loop)
    }
    const timeUp = new AbortController()
    const cancel = clock.after(limits.reactorRenderMaxMs, () =>
      timeUp.abort(new Error(`it took over ${limits.reactorRenderMaxMs / 1000} s to render`)),
    )
    this.#guard.read(file, text)
    try {
      // Reactions alone stop before this depth, but commands that templates run can make a longer chain.
      if (event.depth > limits.reactionMaxDepth + limits.jobMaxDepth) admit()
      return await renderReactions(source, await this.#files.contextFor(source, event, timeUp.signal, admit))
    } catch (error) {
      if (error instanceof SourceError)
        this.#report(file, `line ${error.line}`, error.reason, `${error.file}, line ${error.line}`)
      else this.#report(file, 'render', messageOf(error))
      return []
    } finally {
      cancel()
    }
  }

  async #perform({ name, line, action }: Reaction, file: string, event: FleetEvent): Promise<void> {
    const { clock, journal } = this.#master
    const where = `${file}, line ${line}`
    const report = (problem: string) => this.#report(file, `reaction ${line}`, problem, where)
    const loop = this.#guard.loopIn(file, event.depth, clock.now())
    if (loop) return this.#report(file, 'loop', loop, where)
    const step = `${file} ${name}`
    if (this.#place.begun.includes(step)) return
    try {
      const asked = action()
      if (asked.client === 'local' && asked.warning) this.#report(file, `options ${line}`, asked.warning, where, 'warn')
      if (asked.client === 'local') await this.#submit(step, asked.submission, event.depth + 1, report)
      else await this.#once(step, (also) => this.#call(asked, event.depth + 1, also, report))
    } catch (error) {
      if (journal.failure) throw error
      await this.#jobs.settled()
      report(messageOf(error))
    }
  }

  /** Runs a step at most once for an event. `step` must sync `also` with its first write, and do nothing before. */
  async #once(name: string, step: (also: Write[]) => Promise<void>): Promise<void> {
    if (this.#place.begun.includes(name) || this.#signal.aborted) return
    await this.#jobs.settled()
    const place = this.#placeAfter(name)
    const { writes, synced } = this.#checkpoint(place)
    await step(writes)
    this.#place = place
    synced()
  }

  #placeAfter(step: string): ReactorPlace {
    return { ...this.#place, begun: [...this.#place.begun, step] }
  }

  #checkpoint(place = this.#place): Checkpoint {
    const synced = (): void => {
      this.#safePlace = place
    }
    return { writes: [this.#master.tables.events.reactor.put('place', place)], synced }
  }

  /** Queues a job without waiting for the disk, or a burst of events would cost a sync each. */
  async #submit(step: string, submission: Submission, depth: number, report: (problem: string) => void): Promise<void> {
    const { job, rows } = await planJob(this.#master, submission, null, this.#signal, ALL_PERMISSIONS)
    if (rows.length === 0 || this.#signal.aborted) return
    const jid = this.#master.issuer.nextJid()
    this.#place = this.#placeAfter(step)
    this.#jobs.add({ job: { ...job, jid, user: REACTOR_USER, origin: null, depth }, rows }, report)
  }

  async #call(
    action: Exclude<Action, { client: 'local' }>,
    depth: number,
    also: Write[],
    report: (problem: string) => void,
  ): Promise<void> {
    const master = this.#master
    const signal = this.#signal
    await this.#runnerEnded.until(() => this.#runners < limits.reactionRunnersMax, Number.POSITIVE_INFINITY, signal)
    signal.throwIfAborted()
    const { result } = await startCall(master, {
      ...action,
      user: REACTOR_USER,
      permissions: ALL_PERMISSIONS,
      signal,
      depth,
      also,
    })
    this.#runners++
    const ended = result.then(({ error, data }) => {
      this.#runners--
      this.#runnerEnded.notify()
      // A runner's error may quote its arguments, so it goes only into its event, and not into the log.
      if (error !== undefined)
        report(`${action.call.fun} failed. For the cause: muster events '*/${data.get('jid')}/ret' --since 1d`)
    })
    // A wheel function ends quickly, and the next reaction may depend on its change of a key.
    if (action.client === 'wheel') await ended
  }

  #report(file: string, place: string, problem: string, where = file, level: 'warn' | 'error' = 'error'): void {
    const { clock, log } = this.#master
    if (!this.#signal.aborted && this.#guard.fault(file, place, `${where}: ${problem}`, clock.wall()))
      log[level](
        { at: where, cause: problem },
        level === 'warn' ? 'a reaction may be written wrongly' : 'a reaction failed',
      )
  }
}
