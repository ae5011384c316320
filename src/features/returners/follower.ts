import { Mutex } from 'async-mutex'
import { sleep } from '../../base/clock.ts'
import { codeOf, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { Job } from '../../protocol/history.ts'
import type { ReturnerView } from '../../protocol/returners.ts'
import type { Write } from '../../store/disk.ts'
import type { ReturnerCursor } from '../../store/returner-cursor.ts'
import { Events } from '../events/index.ts'
import type { Backlog, OnDropped } from './backlog.ts'
import { type DeliveryListener, deliver } from './deliver.ts'
import { EventBacklog } from './event-backlog.ts'
import { HistoryBacklog } from './history-backlog.ts'
import { openSink } from './open-sink.ts'
import type { ReturnerSettings } from './options.ts'
import type { Item, Sink } from './sink.ts'

type Services = Pick<
  MasterContext,
  'bulk' | 'clock' | 'jobStore' | 'journal' | 'links' | 'log' | 'membership' | 'parts' | 'settings' | 'tables'
>

interface Failure {
  cause: string
  pauseMs: number
  retryAtMs: number
}

/** Keeps one sink up to date with this master's store. No job ever waits for it. */
export class Follower {
  readonly name: string
  readonly history: HistoryBacklog
  readonly #master: Services
  readonly #sink: Sink
  readonly #events: EventBacklog | undefined
  /** Each backlog fails by itself, so a missing table of events holds up no result. */
  readonly #backlogs: Backlog[]
  readonly #failures = new Map<Backlog, Failure>()
  /** The causes of failure that have been logged during this outage. */
  readonly #reported = new Set<string>()
  readonly #surveying = new Mutex()
  #dropped: number
  #saved = ''

  /** A new returner starts from the present, and gets no earlier history. */
  static async open(
    master: Services,
    settings: ReturnerSettings,
    stored: ReturnerCursor | undefined,
  ): Promise<Follower> {
    const cursor = stored ?? { serials: [...master.jobStore.serials], events: null, dropped: 0 }
    const follower = new Follower(master, settings, await openSink(settings.sink), cursor)
    master.journal.writeEventually(follower.#cursorWrites())
    void follower.#run()
    return follower
  }

  private constructor(
    master: Services,
    { sink: { name }, everyJob, events }: ReturnerSettings,
    sink: Sink,
    cursor: ReturnerCursor,
  ) {
    const wants = (job: Job): boolean => everyJob || job.returners?.includes(name) === true
    this.name = name
    this.#master = master
    this.#sink = sink
    this.#dropped = cursor.dropped
    this.history = new HistoryBacklog(master, cursor.serials, wants, sink.itemMaxBytes, this.#drop)
    this.#events = events
      ? new EventBacklog(master, cursor.events ?? master.parts.get(Events).cursor, events, this.#drop)
      : undefined
    this.#backlogs = [this.history, ...(this.#events ? [this.#events] : [])]
  }

  survey(): Promise<void> {
    return this.#surveying.runExclusive(async () => {
      for (const backlog of this.#backlogs) await backlog.survey()
    })
  }

  async view(): Promise<ReturnerView> {
    // A store that cannot be read is reported by the next write.
    await this.survey().catch(() => {})
    const nowMs = this.#master.clock.wall()
    const causes = new Set([...this.#failures.values()].map(({ cause }) => cause))
    return {
      name: this.name,
      address: this.#sink.address,
      pending: this.#backlogs.reduce((sum, { pending }) => sum + pending, 0),
      lagMs: Math.round(Math.max(0, ...this.#backlogs.map(({ oldestMs = nowMs }) => nowMs - oldestMs))),
      dropped: this.#dropped,
      error: [...causes].join('; ') || null,
    }
  }

  stop(): void {
    this.#sink.close()
  }

  /** Writes once the store has been quiet for a moment, so as to take no CPU from a burst of results. */
  async #run(): Promise<void> {
    const { jobStore, clock, links } = this.#master
    const events = this.#master.parts.get(Events)
    const growth = (): number => [...jobStore.serials.values()].reduce((sum, serial) => sum + serial, events.log.head)
    let caughtUp: number | undefined
    let stillAtMs = clock.now()
    while (!links.closed) {
      const before = growth()
      await sleep(clock, limits.returnerQuietMs)
      const now = growth()
      if (now !== before && clock.now() - stillAtMs < limits.returnerGatherMaxMs) continue
      if (now !== caughtUp || this.#backlogs.some(({ pending }) => pending > 0) || this.#failures.size > 0)
        for (const backlog of this.#backlogs) await this.#drain(backlog)
      caughtUp = now
      stillAtMs = clock.now()
    }
  }

  async #drain(backlog: Backlog): Promise<void> {
    const { clock, links, log } = this.#master
    try {
      await this.survey()
      if (clock.now() < (this.#failures.get(backlog)?.retryAtMs ?? 0)) return
      for await (const items of backlog.batches()) {
        if (links.closed) return
        this.#save()
        if (items.length > 0) await this.#write(items)
      }
      this.#save()
      if (!this.#failures.delete(backlog) || this.#failures.size > 0) return
      this.#reported.clear()
      log.info({ returner: this.name }, 'a returner works again')
    } catch (error) {
      if (!links.closed) this.#fail(backlog, error)
    }
  }

  async #write(items: Item[]): Promise<void> {
    const { log } = this.#master
    const listener: DeliveryListener = {
      reduced: ({ id }, cause) =>
        log.warn({ returner: this.name, item: id, cause }, 'a returner stored a reduced form'),
      dropped: ({ id }, cause) => this.#drop(1, { cause: `${id}: ${cause}` }),
    }
    await deliver(this.#sink, items, listener)
    log.debug({ returner: this.name, items: items.length }, 'a returner wrote a batch')
  }

  #fail(backlog: Backlog, error: unknown): void {
    const { clock, log } = this.#master
    // When every address of a host name refuses, Node's error has a code and no message.
    const cause = messageOf(error) || (codeOf(error) ?? 'it failed')
    const pauseMs = Math.min(
      limits.returnerRetryMaxMs,
      2 * (this.#failures.get(backlog)?.pauseMs ?? limits.returnerQuietMs),
    )
    this.#failures.set(backlog, { cause, pauseMs, retryAtMs: clock.now() + pauseMs })
    if (this.#reported.has(cause) || this.#reported.size >= REPORTED_MAX) return
    this.#reported.add(cause)
    log.error({ returner: this.name, address: this.#sink.address, cause }, 'a returner cannot write, and will catch up')
  }

  readonly #drop: OnDropped = (count, fields) => {
    this.#dropped += count
    this.#master.log.error({ returner: this.name, count, ...fields }, 'a returner will never get these')
    this.#save()
  }

  /** Saves the cursor without a sync: if it is lost, the sink only gets some items again. */
  #save(): void {
    const writes = this.#cursorWrites()
    if (writes.length > 0) this.#master.journal.writeBestEffort(writes)
  }

  #cursorWrites(): Write[] {
    const cursor = { serials: this.history.serials, events: this.#events?.cursor ?? null, dropped: this.#dropped }
    const text = JSON.stringify(cursor)
    if (text === this.#saved) return []
    this.#saved = text
    return [this.#master.tables.returners.put(this.name, cursor)]
  }
}

/** How many distinct causes are logged in one outage, since each may differ in a detail. */
const REPORTED_MAX = 10
