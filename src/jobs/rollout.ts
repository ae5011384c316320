import { formatAmount } from '../core/amount.ts'
import { type Job, type Progress, targetCount } from '../core/history.ts'
import type { Amount, Rollout } from '../core/job.ts'

/** A window is never empty, so that `-b 1%` of ten hosts still moves. */
function windowSize(amount: Amount | null, total: number): number {
  if (!amount) return Number.POSITIVE_INFINITY
  return Math.max(1, amount.percent ? Math.floor((amount.size * total) / 100) : Math.floor(amount.size))
}

/** The slots of a job's sliding window, and the rules that stop it. A job with no rollout has slots for all. */
export class Window {
  readonly #rollout: Rollout | null
  readonly #total: number
  readonly #size: number
  readonly #siteSizes: Map<string | null, number>
  readonly #taken = new Map<string | null, number>()
  #takenInAll = 0
  /** Slots that rest for `--batch-wait`, soonest first. */
  readonly #resting: { site: string | null; untilMs: number }[] = []
  #closedUntilMs = 0

  constructor(job: Job) {
    this.#rollout = job.rollout
    this.#total = targetCount(job)
    this.#size = windowSize(job.rollout?.window ?? null, this.#total)
    this.#siteSizes = new Map(
      job.sites.map(([site, count]) => [site, windowSize(job.rollout?.siteWindow ?? null, count)]),
    )
  }

  get wakeAtMs(): number {
    return this.#closedUntilMs || (this.#resting[0]?.untilMs ?? Number.POSITIVE_INFINITY)
  }

  /** Which slots were resting is not stored, so after a restart they all rest once. */
  resume(counts: Progress['counts'], nowMs: number): void {
    const waitMs = this.#rollout?.waitMs ?? 0
    if (waitMs > 0 && this.#sent(counts) > 0) this.#closedUntilMs = nowMs + waitMs
  }

  /** Targets in one lane compete for the same slots. */
  laneOf(site: string | null): string | null {
    return this.#rollout?.siteWindow ? site : null
  }

  hasRoom(lane: string | null, counts: Progress['counts'], nowMs: number): boolean {
    if (nowMs < this.#closedUntilMs) return false
    this.#closedUntilMs = 0
    while (this.wakeAtMs <= nowMs) this.#count(this.#resting.shift()?.site ?? null, -1)
    const canary = this.#rollout?.canary ?? 0
    if ((counts.ok ?? 0) < canary && this.#sent(counts) >= canary) return false
    const siteSize = lane === null ? Number.POSITIVE_INFINITY : (this.#siteSizes.get(lane) ?? 0)
    return this.#takenInAll < this.#size && (this.#taken.get(lane) ?? 0) < siteSize
  }

  take(site: string | null): void {
    this.#count(site, 1)
  }

  release(site: string | null, nowMs: number): void {
    const waitMs = this.#rollout?.waitMs ?? 0
    if (waitMs > 0) this.#resting.push({ site, untilMs: nowMs + waitMs })
    else this.#count(site, -1)
  }

  /** Why no further target may start, if so. A minion that was down before its turn says nothing against the job. */
  stopReason(counts: Progress['counts'], givenUp: number): string | null {
    if (!this.#rollout) return null
    const { canary, maxFail } = this.#rollout
    const failures = (counts.failed ?? 0) + (counts.interrupted ?? 0) + (counts.refused ?? 0) + givenUp
    if (failures + (counts.cancelled ?? 0) > 0 && (counts.ok ?? 0) < canary)
      return 'the rollout stopped: a canary did not succeed'
    if (!maxFail || failures <= (maxFail.percent ? (maxFail.size * this.#total) / 100 : maxFail.size)) return null
    const limit = maxFail.size === 0 ? 'none may' : `at most ${formatAmount(maxFail)} may`
    return `the rollout stopped: ${failures} failed, and ${limit}`
  }

  #sent(counts: Progress['counts']): number {
    return this.#total - (counts.queued ?? 0) - (counts.offline ?? 0) - (counts.skipped ?? 0)
  }

  #count(site: string | null, step: number): void {
    const lane = this.laneOf(site)
    this.#taken.set(lane, (this.#taken.get(lane) ?? 0) + step)
    this.#takenInAll += step
  }
}
