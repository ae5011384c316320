import { setTimeout as sleep } from 'node:timers/promises'
import { PIPES_AT_ONCE } from '../../../src/os/processes/pipes.ts'
import { addProbe, type Holdings, holdingsOf } from '../holdings.ts'
import type { ProcessHost } from '../process-host.ts'
import { until } from '../until.ts'
import { cpuMs, familyOf, memoryMiB } from '../usage.ts'
import { populate, withFleet } from './fleets.ts'
import { count, type Options, type Row, scaled } from './rows.ts'
import { withSalt } from './salt.ts'
import { ECHO, PING, type Question, sample, timeCommand, timeJob } from './timing.ts'

const JOBS_BEFORE_IDLE = 30
const LAST_JOB_ENDS_MS = 2000
const IDLE_MS = 20_000
/** Gossip remembers a message for 30 s, and forgets at the next of its heartbeats, which are 10 s apart. */
const FORGETTING_MS = 42_000
const WARM_UP_JOBS = 3000
const JOBS_PER_COMMAND = 10
/** A minion makes pipes a batch at a time, so it is probed with as many spare ones both times. */
const ROUND_JOBS = JOBS_PER_COMMAND * PIPES_AT_ONCE
/** 100 bytes a job would be more. */
const HEAP_NOISE_MIB = 0.75
const PROBES = 3
const PROBE_GAP_MS = 700

async function idleAfterJobs(pid: number | undefined, ask: (question: Question) => Promise<number>) {
  for (const question of [PING, ECHO]) await sample(JOBS_BEFORE_IDLE / 2, () => ask(question))
  await sleep(LAST_JOB_ENDS_MS)
  const family = familyOf(pid)
  const beforeMs = cpuMs(...family)
  await sleep(IDLE_MS)
  const largestMiB = Math.max(...family.map((member) => memoryMiB(member, 'VmRSS')))
  return { rss: [largestMiB], cpu: [(100 * (cpuMs(...family) - beforeMs)) / IDLE_MS] }
}

export async function* idle(options: Options): AsyncIterable<Row> {
  const ours = await withFleet(async (fleet) => {
    const { master, minions } = await populate(fleet, { minions: 1, relays: 0 })
    return idleAfterJobs(minions[0]?.process?.pid, (question) => timeCommand(master, question, 1))
  })
  const theirs = await withSalt(options, { minions: 1, syndics: 0 }, (peer) =>
    idleAfterJobs(peer.minions[0]?.pid, (question) => peer.time(question, 1)),
  )
  const against = (kind: keyof typeof ours) => [{ peer: 'Salt', samples: theirs?.[kind] ?? null }]
  const work = `Idle minion after ${JOBS_BEFORE_IDLE} jobs`
  yield { work: `${work}: RSS`, unit: 'MiB', samples: ours.rss, max: 80, against: against('rss') }
  yield { work: `${work}: share of a core`, unit: '%', samples: ours.cpu, max: 0.5, against: against('cpu') }
}

/** A probe can meet a timer that is about to fire. What has leaked is there each time. */
async function leastHoldings(host: ProcessHost): Promise<Holdings> {
  const probes: Holdings[] = []
  while (probes.length < PROBES) probes.push(await sleep(PROBE_GAP_MS, host).then(holdingsOf))
  const least = (kind: keyof Holdings) => Math.min(...probes.map((probe) => probe[kind]))
  return { heapMiB: least('heapMiB'), handles: least('handles'), timers: least('timers') }
}

export async function* endurance(options: Options): AsyncIterable<Row> {
  const jobs = Math.ceil(scaled(10_000, options) / ROUND_JOBS) * ROUND_JOBS
  const growths = await withFleet(async (fleet) => {
    const { master } = await populate(fleet, { minions: 2, relays: 1 })
    for (const host of fleet.hosts) {
      await host.stop()
      addProbe(host)
      await host.start().ready()
    }
    await until('the minions to answer', () => timeJob(master, 2))
    const after = async (size: number): Promise<Holdings[]> => {
      // Only a job with side effects takes a slot, a process and synced writes.
      for (let job = 0; job < size; job++)
        await timeJob(master, 2, { question: job % JOBS_PER_COMMAND === 0 ? ECHO : PING })
      await sleep(FORGETTING_MS)
      return Promise.all(fleet.hosts.map(leastHoldings))
    }
    const before = await after(scaled(WARM_UP_JOBS, options))
    const now = await after(jobs)
    return (kind: keyof Holdings) => now.map((holdings, index) => holdings[kind] - (before[index]?.[kind] ?? 0))
  })
  const work = `${count(jobs)} jobs in a row: each agent's growth in`
  yield { work: `${work} heap`, unit: 'MiB', samples: growths('heapMiB'), max: HEAP_NOISE_MIB }
  yield { work: `${work} handles`, unit: 'count', samples: growths('handles'), max: 0 }
  yield { work: `${work} timers`, unit: 'count', samples: growths('timers'), max: 0 }
}
