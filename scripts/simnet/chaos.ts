// Many jobs on real processes, while masters, relays and minions are killed at random.
import { randomInt } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { askForOne } from '../../src/cli/client.ts'
import { countOutcomes, formatCounts } from '../../src/cli/tally.ts'
import { groupBy } from '../../src/core/batches.ts'
import { messageOf } from '../../src/core/errors.ts'
import type { Submission } from '../../src/core/job.ts'
import { limits } from '../../src/core/limits.ts'
import { parseScenario } from './scenario/load.ts'
import type { Member } from './scenario/member.ts'
import { printVerdict, type RunOptions } from './scenario/run.ts'
import { clientOf, Stage } from './scenario/stage.ts'
import { Timeline } from './scenario/timeline.ts'
import { TrackedJob, Tracker } from './scenario/tracker.ts'
import { judge } from './scenario/verdict.ts'
import { until } from './until.ts'

const FLEET = `
name: chaos
hosts:
  master: { role: master }
  east-1: { role: relay, site: east, latency: 5ms }
  east-2: { role: relay, site: east, latency: 5ms }
  west-1: { role: relay, site: west, latency: 20ms }
  east-a: { site: east }
  east-b: { site: east }
  west-a: { site: west }
  west-b: { site: west }
  near-a:
timeline: []
`

const JOB_GAP_MAX_MS = 150
/** Kills are paced by jobs and not by time, so that a slow machine does not spend the run restarting agents. */
const JOBS_PER_KILL = 7
const DOWN_MAX_MS = 2500
const OPEN_JOBS_MAX = 60
const ROLES = ['master', 'relay', 'relay', 'minion', 'minion', 'minion'] as const

function pick<T>(items: readonly T[]): T {
  const item = items[randomInt(items.length)]
  if (item === undefined) throw new Error('there is nothing to pick from')
  return item
}

/** Prints progress and a verdict, and gives what went wrong. */
export async function runChaos(jobCount: number, { level, print, keepIn }: RunOptions): Promise<string[]> {
  const name = `${jobCount} jobs under random SIGKILLs`
  print(`${name} (${level})`)
  const stage = await Stage.open(parseScenario(FLEET, 'chaos').hosts, level)
  const chaos = new Chaos(stage, new Timeline(print))
  const faults = await chaos.run(jobCount).catch((error) => [messageOf(error)])
  await chaos.tracker.stop()
  await stage.close(keepIn)
  printVerdict(name, faults, print)
  return faults
}

class Chaos {
  readonly tracker = new Tracker()
  readonly #stage: Stage
  readonly #timeline: Timeline
  readonly #killed: Member[] = []
  /** By name: when a job was submitted to a master that died before it answered. */
  readonly #unanswered = new Map<string, number>()
  readonly #outages: Promise<void>[] = []

  constructor(stage: Stage, timeline: Timeline) {
    this.#stage = stage
    this.#timeline = timeline
  }

  async run(jobCount: number): Promise<string[]> {
    await this.#stage.start()
    await this.#submit(jobCount).finally(() => Promise.all(this.#outages))
    await this.#stage.mend()
    await this.#adoptUnanswered()
    const faults = await judge(this.#stage, this.tracker)
    this.#summarise()
    return faults
  }

  async #outage(): Promise<void> {
    await sleep(randomInt(JOB_GAP_MAX_MS))
    const role = pick(ROLES)
    const victim = pick([...this.#stage.members.values()].filter(({ spec }) => spec.role === role))
    if (!victim.host.running) return
    this.#killed.push(victim)
    await victim.stop('SIGKILL')
    await sleep(randomInt(DOWN_MAX_MS))
    victim.start()
  }

  async #submit(jobCount: number): Promise<void> {
    const { founder, ledger, patienceMs } = this.#stage
    for (let number = 1; this.tracker.jobs.size < jobCount; number++) {
      await sleep(randomInt(JOB_GAP_MAX_MS))
      await until('open jobs to settle', () => this.tracker.open.length < OPEN_JOBS_MAX, 2 * patienceMs)
      await until('the master', () => askForOne(clientOf(founder), { type: 'status' }, 'status'), patienceMs)
      ledger.read()
      if (randomInt(JOBS_PER_KILL) === 0) this.#outages.push(this.#outage())
      const name = `job-${number}`
      const submittedAtMs = performance.now()
      const request = { type: 'exec', submission: this.#plan(name), user: name, detach: true, stream: false } as const
      const reply = await askForOne(clientOf(founder), request, 'job').catch(() => undefined)
      if (reply) this.tracker.follow(new TrackedJob(name, reply.job.jid, founder, submittedAtMs))
      else this.#unanswered.set(name, submittedAtMs)
      const { size } = this.tracker.jobs
      if (reply && size % 100 === 0) this.#timeline.tell(`${size} jobs, ${this.#killed.length} kills`)
    }
  }

  #plan(name: string): Submission {
    const run = pick([':', ':', ':', 'sleep 0.1', 'sleep 0.5', 'sleep 1', 'exit 3'])
    const window = { size: 2, percent: false }
    const rollout = { window, siteWindow: null, waitMs: 0, canary: 0, lostWaitMs: limits.lostWaitMs }
    return {
      target: { type: 'glob', expression: pick(['*', 'east*', 'west*', '*-a']), delimiter: ':', site: null },
      calls: [{ fun: 'cmd.run', words: [this.#stage.ledger.command(name, run, false)], unparsed: [], typed: null }],
      timeoutMs: pick([null, null, 1000]),
      deliverWithinMs: randomInt(10) === 0 ? 60_000 : null,
      rollout: randomInt(5) === 0 ? { ...rollout, maxFail: pick([null, { size: 0, percent: false }]) } : null,
      subset: null,
      safeLimit: null,
      safeWindow: null,
    }
  }

  /** Such a job may be on the master's disk, and then the promises hold for it too. */
  async #adoptUnanswered(): Promise<void> {
    const { founder } = this.#stage
    const limit = this.tracker.jobs.size + this.#unanswered.size
    const { jobs } = await askForOne(clientOf(founder), { type: 'job-list', limit }, 'jobs')
    for (const { user, jid } of jobs) {
      const submittedAtMs = this.#unanswered.get(user)
      if (submittedAtMs !== undefined) this.tracker.follow(new TrackedJob(user, jid, founder, submittedAtMs))
    }
  }

  #summarise(): void {
    const { jobs } = this.tracker
    const targets = [...jobs.values()].flatMap((job) => [...job.targets.values()])
    const kills = [...groupBy(this.#killed, ({ spec }) => spec.role)].map(([role, all]) => `${all.length} ${role}`)
    this.#timeline.tell(`${this.#killed.length} kills: ${kills.join(', ')}`)
    this.#timeline.tell(`${jobs.size} jobs, ${targets.length} outcomes: ${formatCounts(countOutcomes(targets))}`)
    this.#timeline.tell(`${[...this.#stage.ledger.read().values()].flat().length} runs in the ledger`)
  }
}
