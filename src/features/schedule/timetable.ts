import type { ScheduledJob } from './scheduled-job.ts'

export interface Now {
  monotonicMs: number
  wallMs: number
}

interface Slot {
  job: ScheduledJob
  /** The next run, with splay: on the monotonic clock for an interval, and on the wall clock for a calendar. */
  dueMs: number
  /** A calendar's next time and its last, without the splay. */
  plannedMs: number | null
  firedMs: number | null
}

const NEVER = Number.POSITIVE_INFINITY
/** Timers do not notice a step of the wall clock, so it is checked this often. */
const LOOK_EVERY_MS = 30_000
const STEP_MIN_MS = 1000

/** Tracks when each scheduled job is due. A job that has missed several times runs only once. */
export class Timetable {
  readonly #random: () => number
  #slots = new Map<string, Slot>()
  #offsetMs: number | undefined

  /** `random` gives a number from 0 to 1. */
  constructor(random: () => number) {
    this.#random = random
  }

  /** Replaces the jobs. One with unchanged timing keeps its due time. Returns the new jobs that run on start. */
  set(jobs: ScheduledJob[], now: Now): ScheduledJob[] {
    const before = this.#slots
    this.#offsetMs ??= now.wallMs - now.monotonicMs
    this.#slots = new Map(
      jobs.map((job) => {
        const slot = before.get(job.name)
        return [job.name, slot?.job.timingKey === job.timingKey ? { ...slot, job } : this.#plan(job, null, now)]
      }),
    )
    return jobs.filter(
      ({ name, runOnStart, enabled, window }) => runOnStart && enabled && window(now.wallMs) && !before.has(name),
    )
  }

  job(name: string): ScheduledJob | undefined {
    return this.#slots.get(name)?.job
  }

  /** The jobs to run now. */
  tick(now: Now): ScheduledJob[] {
    const offsetMs = now.wallMs - now.monotonicMs
    const steppedBack = offsetMs < (this.#offsetMs ?? offsetMs) - STEP_MIN_MS
    this.#offsetMs = offsetMs
    const due: ScheduledJob[] = []
    for (const [name, slot] of this.#slots) {
      const { job, plannedMs, firedMs } = slot
      if (leftMs(slot, now) <= 0) {
        this.#slots.set(name, this.#plan(job, plannedMs, now))
        if (job.enabled && job.window(now.wallMs)) due.push(job)
      } else if (steppedBack && job.timing.type === 'calendar' && (plannedMs ?? NEVER) > now.wallMs)
        this.#slots.set(name, this.#plan(job, firedMs, now))
    }
    return due
  }

  /** On the monotonic clock: when `tick` may have something to do. */
  wakeAtMs(now: Now): number {
    const waits = [...this.#slots.values()].map((slot) =>
      Math.min(leftMs(slot, now), slot.job.timing.type === 'calendar' ? LOOK_EVERY_MS : NEVER),
    )
    return now.monotonicMs + Math.min(...waits)
  }

  nextWallMs(name: string, now: Now): number | null {
    const slot = this.#slots.get(name)
    return slot?.job.enabled && slot.dueMs !== NEVER ? now.wallMs + leftMs(slot, now) : null
  }

  #plan(job: ScheduledJob, firedMs: number | null, now: Now): Slot {
    const { timing, splayMs } = job
    const delayMs = splayMs[0] + this.#random() * (splayMs[1] - splayMs[0])
    if (timing.type !== 'calendar') {
      const dueMs = timing.type === 'interval' ? now.monotonicMs + timing.everyMs + delayMs : NEVER
      return { job, dueMs, plannedMs: null, firedMs }
    }
    const first = timing.next(now.wallMs)
    // A clock that is put back would bring the last run round again.
    const plannedMs = first !== null && first === firedMs ? timing.next(first) : first
    return { job, dueMs: (plannedMs ?? NEVER) + delayMs, plannedMs, firedMs }
  }
}

function leftMs({ job, dueMs }: Slot, now: Now): number {
  return dueMs - (job.timing.type === 'calendar' ? now.wallMs : now.monotonicMs)
}
