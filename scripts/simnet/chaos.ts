// Many jobs on real processes, while masters, relays and minions are killed at random.
import { randomInt } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { groupBy } from '../../src/base/batches.ts'
import { askForOne } from '../../src/cli/client.ts'
import type { Member } from './scenario/member.ts'
import type { RunOptions } from './scenario/run.ts'
import { clientOf, type Stage } from './scenario/stage.ts'
import type { Timeline } from './scenario/timeline.ts'
import { until } from './until.ts'
import { pick, runTrial, Workload } from './workload.ts'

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

export function runChaos(jobCount: number, options: RunOptions): Promise<string[]> {
  const name = `${jobCount} jobs under random SIGKILLs`
  return runTrial(name, FLEET, options, (stage, timeline) => new Chaos(stage, timeline, jobCount))
}

class Chaos {
  readonly workload: Workload
  readonly #stage: Stage
  readonly #timeline: Timeline
  readonly #jobCount: number
  readonly #killed: Member[] = []
  readonly #outages: Promise<void>[] = []

  constructor(stage: Stage, timeline: Timeline, jobCount: number) {
    this.#stage = stage
    this.#timeline = timeline
    this.#jobCount = jobCount
    this.workload = new Workload(stage, ['*', 'east*', 'west*', '*-a'], { size: 2, percent: false })
  }

  async run(): Promise<string[]> {
    await this.#stage.start()
    await this.#submit().finally(() => Promise.all(this.#outages))
    const faults = await this.workload.settle()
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

  async #submit(): Promise<void> {
    const { founder, patienceMs } = this.#stage
    const { tracker } = this.workload
    while (tracker.jobs.size < this.#jobCount) {
      await sleep(randomInt(JOB_GAP_MAX_MS))
      await until('open jobs to settle', () => tracker.open.length < OPEN_JOBS_MAX, 2 * patienceMs)
      await until('the master', () => askForOne(clientOf(founder), { type: 'status' }, 'status'), patienceMs)
      if (randomInt(JOBS_PER_KILL) === 0) this.#outages.push(this.#outage())
      if ((await this.workload.submit(founder)) && tracker.jobs.size % 100 === 0)
        this.#timeline.tell(`${tracker.jobs.size} jobs, ${this.#killed.length} kills`)
    }
  }

  #summarise(): void {
    const kills = [...groupBy(this.#killed, ({ spec }) => spec.role)].map(([role, all]) => `${all.length} ${role}`)
    for (const line of [`${this.#killed.length} kills: ${kills.join(', ')}`, ...this.workload.summary()])
      this.#timeline.tell(line)
  }
}
