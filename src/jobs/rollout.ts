import { assert } from '../base/assert.ts'
import { limits } from '../base/limits.ts'
import { formatAmount } from '../protocol/amount.ts'
import { type Job, type Progress, targetCount } from '../protocol/history.ts'
import type { Amount, Rollout } from '../protocol/job.ts'
import type { Outcome } from '../protocol/outcome.ts'
import type { Report } from '../protocol/statements.ts'
import { encodeValue } from '../value/codec.ts'

const FAILURES: Outcome[] = ['failed', 'interrupted', 'refused']
const FALSE = encodeValue(false)

/** A window is never empty, so that `-b 1%` of ten hosts still moves. */
function windowSize(amount: Amount | null, total: number): number {
  if (!amount) return Number.POSITIVE_INFINITY
  return Math.max(1, amount.percent ? Math.floor((amount.size * total) / 100) : Math.floor(amount.size))
}

/** How long it may take to bring a job to all the targets that have it at once. A small job needs no such time. */
export function fanOutMsOf({ sites, rollout }: Pick<Job, 'sites' | 'rollout'>): number {
  const sum = (sizeOf: (count: number) => number) => sites.reduce((all, [, count]) => all + sizeOf(count), 0)
  const inSites = sum((count) => Math.min(count, windowSize(rollout?.siteWindow ?? null, count)))
  const atOnce = Math.min(inSites, windowSize(rollout?.window ?? null, sum(Number)))
  return Math.min(limits.fanOutMaxMs, Math.max(0, atOnce - limits.fanOutFreeTargets) * limits.fanOutPerTargetMs)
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

  hasRoom(lane: string | null, { counts, falses = 0 }: Progress, nowMs: number): boolean {
    if (nowMs < this.#closedUntilMs) return false
    this.#closedUntilMs = 0
    while (this.wakeAtMs <= nowMs) this.#count(this.#resting.shift()?.site ?? null, -1)
    const canary = this.#rollout?.canary ?? 0
    if ((counts.ok ?? 0) - falses < canary && this.#sent(counts) >= canary) return false
    return this.#hasSlot(lane)
  }

  take(site: string | null): void {
    assert(this.#hasSlot(this.laneOf(site)), "a rollout's window is never overfilled")
    this.#count(site, 1)
  }

  /** For a target that had its slot before a restart, and keeps it even if the store holds too many such. */
  retake(site: string | null): void {
    this.#count(site, 1)
  }

  release(site: string | null, nowMs: number): void {
    const waitMs = this.#rollout?.waitMs ?? 0
    if (waitMs > 0) this.#resting.push({ site, untilMs: nowMs + waitMs })
    else this.#count(site, -1)
  }

  /** Counts the results that `falseFails` and `mayFail` treat differently from their outcome. */
  weigh(progress: Progress, id: string, { outcome, value }: Report): void {
    if (!this.#rollout) return
    const { falseFails, mayFail } = this.#rollout
    const isFalse = falseFails && outcome === 'ok' && value !== null && Buffer.compare(value, FALSE) === 0
    if (isFalse) progress.falses = (progress.falses ?? 0) + 1
    if ((isFalse || FAILURES.includes(outcome)) && mayFail?.includes(id)) progress.excused = (progress.excused ?? 0) + 1
  }

  /** Why no further target may start, if so. A minion that was down before its turn says nothing against the job. */
  stopReason({ counts, falses = 0, excused = 0 }: Progress, givenUp: number): string | null {
    if (!this.#rollout) return null
    const { canary, maxFail } = this.#rollout
    const all = FAILURES.reduce((sum, outcome) => sum + (counts[outcome] ?? 0), givenUp + falses)
    if (all + (counts.cancelled ?? 0) > 0 && (counts.ok ?? 0) - falses < canary)
      return 'the rollout stopped: a canary did not succeed'
    const failures = all - excused
    if (!maxFail || failures <= (maxFail.percent ? (maxFail.size * this.#total) / 100 : maxFail.size)) return null
    const limit = maxFail.size === 0 ? 'none may' : `at most ${formatAmount(maxFail)} may`
    return `the rollout stopped: ${failures} failed, and ${limit}`
  }

  #hasSlot(lane: string | null): boolean {
    const siteSize = lane === null ? Number.POSITIVE_INFINITY : (this.#siteSizes.get(lane) ?? 0)
    return this.#takenInAll < this.#size && (this.#taken.get(lane) ?? 0) < siteSize
  }

  #sent(counts: Progress['counts']): number {
    return this.#total - (counts.queued ?? 0) - (counts.offline ?? 0) - (counts.skipped ?? 0)
  }

  #count(site: string | null, step: number): void {
    const lane = this.laneOf(site)
    const taken = (this.#taken.get(lane) ?? 0) + step
    assert(taken >= 0, 'only a slot that was taken is released')
    this.#taken.set(lane, taken)
    this.#takenInAll += step
  }
}
