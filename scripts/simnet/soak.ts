// A long run of mixed jobs and random faults, after which the promises must hold and memory must not have grown.
import { randomInt } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { groupBy } from '../../src/base/batches.ts'
import { messageOf } from '../../src/base/errors.ts'
import { limits } from '../../src/base/limits.ts'
import { askForOne } from '../../src/cli/client.ts'
import { addProbe, holdingsOf } from './holdings.ts'
import type { Member } from './scenario/member.ts'
import type { RunOptions } from './scenario/run.ts'
import { clientOf, type Stage } from './scenario/stage.ts'
import type { Timeline } from './scenario/timeline.ts'
import { until } from './until.ts'
import { memoryMiB } from './usage.ts'
import { pick, runTrial, Workload } from './workload.ts'

const FLEET = `
name: soak
hosts:
  master-1: { role: master }
  master-2: { role: master, latency: 10ms }
  east-1: { role: relay, site: east, latency: 5ms }
  east-2: { role: relay, site: east, latency: 5ms }
  west-1: { role: relay, site: west, latency: 20ms }
  west-2: { role: relay, site: west, latency: 20ms }
  web: { site: east, crowd: 90 }
  db: { site: west, crowd: 90 }
  cache: { site: east, crowd: 10 }
  queue: { site: west, crowd: 10 }
timeline: []
`
const MINIONS = 200

/** These are frozen and cut off, but never killed, since a restart would hide a leak. */
const LASTING = ['master-1', 'east-1', 'west-1', 'web', 'db']
const SECOND_RELAYS = ['east-2', 'west-2']
const TARGETS = ['*', 'web*', 'db*', '*1', '*2', '*3', '*0[1-5]', 'cache*', 'queue*']
/** What the ledger cannot see. These load the rest of an agent, and must leave no job open. */
const OTHER_JOBS = [
  ['*', 'test.ping'],
  ['*7', 'grains.items'],
  ['*08', 'state.single', 'test.succeed_with_changes', 'name=soak'],
  ['*09', 'event.send', 'soak/tick'],
  ['*06', 'mine.send', 'test.ping'],
]

const JOB_GAP_MAX_MS = 5000
const OPEN_JOBS_MAX = 20
const FAULT_GAP_MAX_MS = 15_000
/** Longer than it takes to give up a silent link. */
const FAULT_MAX_MS = 20_000
const MEMORY_SAMPLES = 15
/** The least heap in the last third may be this far above the least in the middle third. The first warms up. */
const GROWTH_MAX = { share: 0.05, MiB: 1 }

export function runSoak(durationMs: number, options: RunOptions): Promise<string[]> {
  const name = `${durationMs / 60_000} minutes of mixed jobs and random faults`
  return runTrial(name, FLEET, options, (stage, timeline) => new Soak(stage, timeline, durationMs))
}

class Soak {
  readonly workload: Workload
  readonly #stage: Stage
  readonly #timeline: Timeline
  readonly #durationMs: number
  readonly #inflicted: string[] = []
  readonly #samples: { name: string; heapMiB: number; rssMiB: number }[] = []
  #otherJobs = 0
  #endMs = 0
  #sampleAtMs = 0

  constructor(stage: Stage, timeline: Timeline, durationMs: number) {
    this.#stage = stage
    this.#timeline = timeline
    this.#durationMs = durationMs
    this.workload = new Workload(stage, TARGETS, { size: 25, percent: true })
  }

  get #masters(): Member[] {
    return [...this.#stage.members.values()].filter(({ spec }) => spec.role === 'master')
  }

  async run(): Promise<string[]> {
    await this.#stage.start([], ({ host }) => addProbe(host))
    // A minion keeps its last jobs. With that list full from the start, any growth is a leak.
    for (let job = 0; job < limits.recentJobsMax; job++) await this.#stage.founder.host.askAll(['test.ping'])
    this.#sampleAtMs = performance.now()
    this.#endMs = this.#sampleAtMs + this.#durationMs
    const loops = [
      this.#repeat(
        () => randomInt(JOB_GAP_MAX_MS),
        () => this.#submit(),
      ),
      this.#repeat(
        () => randomInt(FAULT_GAP_MAX_MS),
        () => (performance.now() < this.#sampleAtMs ? this.#inflict() : this.#sample()),
      ),
    ]
    await Promise.allSettled(loops)
    await Promise.all(loops)
    await this.#sample()
    const faults = await this.workload.settle()
    for (const master of this.#masters) {
      const isIdle = async () => (await askForOne(clientOf(master), { type: 'status' }, 'status')).status.openJobs === 0
      await until(`${master.name} to have no open job`, isIdle).catch((error) => faults.push(messageOf(error)))
    }
    const kinds = [...groupBy(this.#inflicted, (kind) => kind)].map(([kind, all]) => `${all.length} ${kind}`)
    const lines = [`faults: ${kinds.join(', ')}`, ...this.workload.summary(), `${this.#otherJobs} other jobs`]
    for (const line of lines) this.#timeline.tell(line)
    return [...faults, ...this.#growth()]
  }

  async #repeat(gapMs: () => number, step: () => Promise<void>): Promise<void> {
    try {
      while (performance.now() < this.#endMs) await sleep(gapMs()).then(step)
    } finally {
      // One that fails ends the others.
      this.#endMs = 0
    }
  }

  async #submit(): Promise<void> {
    const master = pick(this.#masters.filter(({ host }) => host.running))
    if (this.workload.tracker.open.length >= OPEN_JOBS_MAX) return
    if (randomInt(4) > 0) await this.workload.submit(master)
    else if ((await master.host.run('--async', ...pick(OTHER_JOBS))).status === 0) this.#otherJobs++
  }

  async #inflict(): Promise<void> {
    const victim = pick([...this.#stage.members.values()])
    const kills = LASTING.includes(victim.name) ? [] : (['kill', 'kill', 'stop'] as const)
    const kind = pick(['freeze', 'cut', 'blackhole', ...kills] as const)
    const routes = this.#stage.routes.filter(({ from, to }) => [from, to].includes(victim.name))
    this.#inflicted.push(kind)
    if (kind === 'freeze') victim.freeze()
    else if (kind === 'kill' || kind === 'stop') await victim.stop(kind === 'kill' ? 'SIGKILL' : 'SIGTERM')
    else for (const route of routes) await route.impair({ type: kind })
    await sleep(randomInt(FAULT_MAX_MS))
    for (const route of routes) await route.impair({ type: 'heal' })
    victim.thaw()
    await this.#stage.launch([victim])
  }

  /** A heap follows the links that it holds. So a sample is taken between faults, with every minion on a lasting relay. */
  async #sample(): Promise<void> {
    this.#sampleAtMs = performance.now() + this.#durationMs / MEMORY_SAMPLES
    const seconds = SECOND_RELAYS.map((name) => this.#stage.member(name))
    for (const relay of seconds) await relay.stop('SIGTERM')
    await this.#stage.founder.host.answering(MINIONS)
    const heaps: string[] = []
    for (const name of LASTING) {
      const { host } = this.#stage.member(name)
      const { heapMiB } = await holdingsOf(host)
      this.#samples.push({ name, heapMiB, rssMiB: memoryMiB(host.process?.pid, 'VmRSS') })
      heaps.push(`${name} ${heapMiB.toFixed(1)}`)
    }
    this.#timeline.tell(`${this.workload.tracker.jobs.size} jobs; heap in MiB: ${heaps.join(', ')}`)
    await this.#stage.launch(seconds)
  }

  *#growth(): Iterable<string> {
    for (const [name, samples] of groupBy(this.#samples, (sample) => sample.name)) {
      const third = Math.ceil(samples.length / 3)
      const thirds = [samples.slice(-2 * third, -third), samples.slice(-third)]
      const least = (field: 'heapMiB' | 'rssMiB') => thirds.map((some) => Math.min(...some.map((each) => each[field])))
      const shown = (field: 'heapMiB' | 'rssMiB') => least(field).map((value) => value.toFixed(1))
      const [before = 0, after = 0] = least('heapMiB')
      this.#timeline.tell(`${name}: heap ${shown('heapMiB').join(' to ')} MiB, RSS ${shown('rssMiB').join(' to ')} MiB`)
      if (after > before * (1 + GROWTH_MAX.share) + GROWTH_MAX.MiB) yield `the heap of ${name} grew`
    }
  }
}
