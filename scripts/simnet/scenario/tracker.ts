import { setTimeout as sleep } from 'node:timers/promises'
import { ask } from '../../../src/cli/client.ts'
import type { JobView, TargetView } from '../../../src/protocol/control/views.ts'
import { isFinal } from '../../../src/protocol/outcome.ts'
import type { Member } from './member.ts'
import { clientOf } from './stage.ts'

const LOOK_EVERY_MS = 100
/** Looking costs the master time, so it slows down as jobs grow in size and number. */
const LOOK_GAP_PER_JOB_MS = 20

/** One job, as its master tells it over time. */
export class TrackedJob {
  readonly name: string
  readonly jid: string
  /** No later than it was submitted. */
  readonly submittedAtMs: number
  view: JobView | undefined
  readonly targets = new Map<string, TargetView>()
  /** Each time that the master went back on a final outcome, or on a target. */
  readonly retractions = new Set<string>()
  readonly master: Member

  constructor(name: string, jid: string, master: Member, submittedAtMs: number) {
    this.name = name
    this.jid = jid
    this.master = master
    this.submittedAtMs = submittedAtMs
  }

  get settled(): boolean {
    return this.view !== undefined && [...this.targets.values()].every(({ outcome }) => isFinal(outcome))
  }

  /** Asks the master, and gives the targets whose outcomes are news. */
  async look(signal: AbortSignal): Promise<TargetView[]> {
    const targets: TargetView[] = []
    let view: JobView | undefined
    for await (const reply of ask(clientOf(this.master), { type: 'job-show', jid: this.jid }, signal)) {
      if (reply.type === 'job') view = reply.job
      else if (reply.type === 'targets') targets.push(...reply.targets)
    }
    if (signal.aborted) return []
    this.view = view
    if (targets.length !== view?.targetCount) {
      this.retractions.add(`showed ${targets.length} outcomes for ${view?.targetCount} targets`)
    }
    return targets.filter((target) => {
      const before = this.targets.get(target.id)?.outcome
      this.targets.set(target.id, target)
      if (before === target.outcome) return false
      if (before && isFinal(before)) this.retractions.add(`${target.id} was ${before}, and then ${target.outcome}`)
      return true
    })
  }
}

/** Follows jobs until they have settled, through whatever befalls their masters. */
export class Tracker {
  readonly jobs = new Map<string, TrackedJob>()
  readonly #stop = new AbortController()
  readonly #following: Promise<void>[] = []
  readonly #onNews: (job: TrackedJob, news: TargetView[]) => void

  constructor(onNews: (job: TrackedJob, news: TargetView[]) => void = () => {}) {
    this.#onNews = onNews
  }

  get open(): TrackedJob[] {
    return [...this.jobs.values()].filter(({ settled }) => !settled)
  }

  job(name: string): TrackedJob {
    const job = this.jobs.get(name)
    if (!job) throw new Error(`the job ${name} was not submitted`)
    return job
  }

  follow(job: TrackedJob): void {
    this.jobs.set(job.name, job)
    this.#following.push(this.#follow(job))
  }

  /** Stops following, and reads each job a last time. */
  async finish(): Promise<void> {
    await this.stop()
    for (const job of this.jobs.values()) {
      await job.look(AbortSignal.timeout(30_000)).catch(() => job.retractions.add('its master no longer shows it'))
    }
  }

  async stop(): Promise<void> {
    this.#stop.abort()
    await Promise.all(this.#following)
  }

  async #follow(job: TrackedJob): Promise<void> {
    while (!job.settled && !this.#stop.signal.aborted) {
      // A master that is down has nothing to tell yet.
      this.#onNews(job, await job.look(AbortSignal.any([this.#stop.signal])).catch(() => []))
      await sleep(LOOK_EVERY_MS + job.targets.size + LOOK_GAP_PER_JOB_MS * this.open.length)
    }
  }
}
