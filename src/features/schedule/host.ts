import { isDeepStrictEqual } from 'node:util'
import type { Settings } from '../../config/settings.ts'
import type { Part } from '../../functions/parts.ts'
import { isTruthy } from '../../value/truth.ts'
import type { Dict } from '../../value/value.ts'
import type { NodeContext } from '../context.ts'
import type { Scheduler } from './scheduler.ts'

/** A host's schedule. Its scheduler is loaded only once a config, a pillar or a function has a use for it. */
export class OwnSchedule implements Part {
  readonly #host: NodeContext
  readonly #stopping = new AbortController()
  #stored = new Map<string, Uint8Array>()
  #loading: Promise<Scheduler> | undefined
  #scheduler: Scheduler | undefined

  constructor(host: NodeContext) {
    this.#host = host
  }

  async load(): Promise<void> {
    this.#stored = await this.#host.tables.own.all()
  }

  async start(): Promise<void> {
    const { schedule, startup } = this.#host.settings.routines
    const isStored = this.#stored.has('schedule') || this.#stored.has('pillar-schedule')
    if (isTruthy(schedule) || startup !== null || isStored || (await this.#holdsRuns())) await this.scheduler()
  }

  async reconfigure({ routines: before }: Settings): Promise<void> {
    const now = this.#host.settings.routines
    if (!isDeepStrictEqual(before, now) && (this.#loading || isTruthy(now.schedule)))
      await (await this.scheduler()).setConfig(now.schedule)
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
