import { isDeepStrictEqual } from 'node:util'
import type { Settings } from '../../config/settings.ts'
import type { Part } from '../../functions/parts.ts'
import { isTruthy } from '../../value/truth.ts'
import type { Dict } from '../../value/value.ts'
import type { NodeContext } from '../context.ts'
import { scheduleOptions } from './options.ts'
import type { Scheduler } from './scheduler.ts'

type Services = Pick<
  NodeContext,
  | 'boot'
  | 'bulk'
  | 'channel'
  | 'clock'
  | 'journal'
  | 'log'
  | 'master'
  | 'membership'
  | 'minion'
  | 'parts'
  | 'random'
  | 'settings'
  | 'tables'
>

/** A host's schedule. The scheduler loads only once the config, the pillar or a function needs it. */
export class OwnSchedule implements Part {
  readonly #host: Services
  readonly #stopping = new AbortController()
  #stored = new Map<string, Uint8Array>()
  #loading: Promise<Scheduler> | undefined
  #scheduler: Scheduler | undefined

  constructor(host: Services) {
    this.#host = host
  }

  async load(): Promise<void> {
    this.#stored = await this.#host.tables.own.all()
  }

  async start(): Promise<void> {
    const { jobs, startup } = scheduleOptions.of(this.#host.settings)
    const isStored = this.#stored.has('schedule') || this.#stored.has('pillar-schedule')
    if (isTruthy(jobs) || startup !== null || isStored || (await this.#holdsRuns())) await this.scheduler()
  }

  async reconfigure(before: Settings): Promise<void> {
    const now = scheduleOptions.of(this.#host.settings)
    if (!isDeepStrictEqual(scheduleOptions.of(before), now) && (this.#loading || isTruthy(now.jobs)))
      await (await this.scheduler()).setConfig(now.jobs)
  }

  async pillarSeen(pillar: Dict): Promise<void> {
    const schedule = pillar.get('schedule') ?? null
    if (this.#host.minion && (this.#loading || isTruthy(schedule))) await (await this.scheduler()).setPillar(schedule)
  }

  warnings(): string[] {
    return this.#scheduler?.warnings() ?? []
  }

  stop(): void {
    this.#stopping.abort()
  }

  scheduler(): Promise<Scheduler> {
    this.#loading ??= import('./scheduler.ts').then(({ Scheduler }) => {
      this.#scheduler = new Scheduler(this.#host, this.#stored, this.#stopping.signal)
      return this.#scheduler.load()
    })
    return this.#loading
  }

  async #holdsRuns(): Promise<boolean> {
    for await (const _ of this.#host.tables.scheduled.entries()) return true
    return false
  }
}

export const open = (host: NodeContext): Part[] => [new OwnSchedule(host)]
