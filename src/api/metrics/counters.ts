// The metrics that add up as things happen.
import { Counter, Histogram, Registry } from 'prom-client'
import type { Role } from '../../protocol/names.ts'
import { isFinal, OUTCOMES, type Outcome } from '../../protocol/outcome.ts'
import type { Tally } from './readings.ts'

const JOB_BUCKETS_SECONDS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800]
const DELAY_BUCKETS_SECONDS = [0.005, 0.025, 0.1, 0.25, 1, 2.5, 10]
const MINION_OUTCOMES: Outcome[] = ['ok', 'failed', 'cancelled', 'interrupted']
/** A stall of the event loop may be measured short by up to this much. Lowering it wakes an idle agent more often. */
const LOOP_PROBE_MS = 100

export class Counters implements Tally {
  readonly registry = new Registry()
  readonly #jobs: Counter
  readonly #outcomes: Counter
  readonly #latency: Histogram
  readonly #transit: Histogram
  readonly #ownOutcomes: Counter
  readonly #ownRuns: Histogram
  readonly #probe: NodeJS.Timeout

  constructor(roles: Role[]) {
    const on = (role: Role) => (roles.includes(role) ? [this.registry] : [])
    const seconds = (role: Role, name: string, help: string) =>
      new Histogram({ name, help, buckets: JOB_BUCKETS_SECONDS, registers: on(role) })
    const byOutcome = (role: Role, name: string, help: string, outcomes: Outcome[]) => {
      const counter = new Counter({ name, help, labelNames: ['outcome'], registers: on(role) })
      // A series that appears only at its first increase hides that increase from rate().
      for (const outcome of outcomes) counter.inc({ outcome }, 0)
      return counter
    }
    this.#jobs = new Counter({
      name: 'muster_jobs_total',
      help: 'Jobs that this master issued.',
      registers: on('master'),
    })
    this.#outcomes = byOutcome('master', 'muster_outcomes_total', "Last outcomes of this master's jobs' targets.", [
      ...OUTCOMES.filter(isFinal),
      'lost',
    ])
    this.#latency = seconds('master', 'muster_result_latency_seconds', "From a job's submission to a target's result.")
    this.#transit = seconds('master', 'muster_result_transit_seconds', 'That time, less the time that the job ran.')
    this.#ownOutcomes = byOutcome('minion', 'muster_minion_outcomes_total', 'Outcomes on this host.', MINION_OUTCOMES)
    this.#ownRuns = seconds('minion', 'muster_minion_run_seconds', 'How long jobs ran on this host.')
    this.#probe = probeEventLoop(this.registry)
  }

  submitted(): void {
    this.#jobs.inc()
  }

  settled(outcome: Outcome): void {
    this.#outcomes.inc({ outcome })
  }

  answered(latencyMs: number, runMs: number): void {
    this.#latency.observe(latencyMs / 1000)
    this.#transit.observe(Math.max(0, latencyMs - runMs) / 1000)
  }

  ran(outcome: Outcome, runMs: number | null): void {
    this.#ownOutcomes.inc({ outcome })
    if (runMs !== null) this.#ownRuns.observe(runMs / 1000)
  }

  stop(): void {
    clearTimeout(this.#probe)
  }
}

/** A histogram that only grows, unlike prom-client's own gauges, which two scrapers would reset for each other. */
function probeEventLoop(registry: Registry): NodeJS.Timeout {
  const delays = new Histogram({
    name: 'muster_event_loop_delay_seconds',
    help: 'How late a timer fired. The agent answers nothing for that long.',
    buckets: DELAY_BUCKETS_SECONDS,
    registers: [registry],
  })
  let setAtMs = performance.now()
  const timer = setTimeout(() => {
    delays.observe(Math.max(0, performance.now() - setAtMs - LOOP_PROBE_MS) / 1000)
    setAtMs = performance.now()
    timer.refresh()
  }, LOOP_PROBE_MS)
  return timer.unref()
}
