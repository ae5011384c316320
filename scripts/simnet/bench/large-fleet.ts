// Thousands of real minions, many to a process, behind relays that have a process each.
import { randomBytes } from 'node:crypto'
import { mkdirSync, writeFileSync } from 'node:fs'
import path from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { batches, groupBy } from '../../../src/base/batches.ts'
import { ed25519 } from '../../../src/fleet/keys.ts'
import type { Node } from '../../../src/node/node.ts'
import type { Role } from '../../../src/protocol/names.ts'
import type { CrowdOptions } from '../crowd.ts'
import { freeAddress } from '../ports.ts'
import type { ProcessFleet } from '../process-fleet.ts'
import type { ProcessHost } from '../process-host.ts'
import { until } from '../until.ts'
import { memoryMiB, quiet } from '../usage.ts'
import { runningPids, withFleet } from './fleets.ts'
import { grantOf, preparedMaster } from './prepared.ts'
import { Processes, request } from './processes.ts'
import { count, names, type Options, type Row, scaled } from './rows.ts'
import { sample, type Timer, timed, timeJob } from './timing.ts'
import type { FloorOrders } from './workers/floor.ts'

const SITE_MINIONS = 120
const CROWD_PROCESSES = 2
const WARM_UP_JOBS = 2
const RUNS_MAX = 5
const RESTARTS_MAX = 3
/** Enough for a job's acknowledgements. */
const REST_MS_A_MINION = 3
/** A process that holds a thousand minions can take longer than the default deadline to get to the last of them. */
const PATIENTLY = { timeoutMs: 60_000 }
const FLOOR_JOB_MAX_MS = 60_000

/** Thousands of links' heartbeats never let the cores fall quiet, so each job waits a time that grows with the fleet. */
function rested(minions: number): Promise<void> {
  return sleep(REST_MS_A_MINION * minions)
}

async function sampleRested(runs: number, minions: number, timer: Timer): Promise<number[]> {
  const samples = await sample(WARM_UP_JOBS + Math.min(runs, RUNS_MAX), () => rested(minions).then(timer))
  return samples.slice(WARM_UP_JOBS)
}

function shares<T>(groups: T[]): T[][] {
  return [...batches(groups, Math.ceil(groups.length / CROWD_PROCESSES))]
}

async function measureFloor(sites: string[], runs: number, words: string[] = []): Promise<number[]> {
  const processes = new Processes()
  const start = (orders: FloorOrders) => processes.worker('floor', orders, words)
  try {
    const top = await freeAddress()
    const master = await start({ type: 'master', listen: top, store: path.join(processes.root, 'store') })
    const groups = await Promise.all(
      sites.map(async (site) => {
        const listen = await freeAddress()
        await start({ type: 'relay', site, listen, join: top })
        return { site, join: listen, size: SITE_MINIONS }
      }),
    )
    await Promise.all(shares(groups).map((share) => start({ type: 'minions', groups: share })))
    const minions = sites.length * SITE_MINIONS
    const job: FloorOrders = { type: 'job', sites, minions }
    return await sampleRested(runs, minions, async () => {
      const late = sleep(FLOOR_JOB_MAX_MS, 'late', { ref: false })
      const [ms, answer] = await timed(() => Promise.race([request(master, job), late]))
      if (answer === 'late') throw new Error("not all of the floor's minions answered")
      return ms
    })
  } finally {
    await processes.destroy()
  }
}

/** Kills a host and starts it again, and at once asks who is down and pings all. The clock runs from the kill. */
async function restart(host: ProcessHost, master: ProcessHost, minions: number) {
  const startMs = performance.now()
  await host.kill()
  host.start()
  const clocked = async <T>(work: Promise<T>): Promise<[T, number]> => [await work, performance.now() - startMs]
  const [[down, downMs], [, ms]] = await Promise.all([
    clocked(until('manage.down to answer', () => master.json('run', 'manage.down'))),
    clocked(until('every minion to answer again', () => timeJob(master, minions, PATIENTLY))),
  ])
  return { ms, downMs, calledDown: Object.keys(down).length }
}

/** Gives a data directory its key, and grants that key. Enrolling thousands by token would take minutes. */
function enrol({ membership }: Node, dataDir: string, id: string, site: string, role: Role): void {
  const seed = randomBytes(32)
  mkdirSync(dataDir, { recursive: true })
  writeFileSync(path.join(dataDir, 'key'), seed.toString('base64url'), { mode: 0o600 })
  membership.issue(grantOf(ed25519.signer(seed).key, id, site, role))
}

/** Starts the master and the relays, and gives each relay's group of minions. */
async function startHubs(fleet: ProcessFleet, root: string, sites: number) {
  const relays: ProcessHost[] = []
  const groups: CrowdOptions[] = []
  const [master] = await preparedMaster(fleet, async (node) => {
    for (const site of names('relay', sites)) {
      const address = await freeAddress()
      const relay = fleet.host(site, ['--relay', '--listen', address], {}, address)
      const ids = names(`${site}-minion`, SITE_MINIONS)
      enrol(node, path.join(relay.dir, 'data'), site, site, 'relay')
      for (const id of ids) enrol(node, path.join(root, id), id, site, 'minion')
      relays.push(relay)
      groups.push({ root, ids, join: [address], token: null })
    }
  })
  for (const relay of relays) relay.flags.push('--join', master.address)
  for (const some of batches(relays, 4)) await Promise.all(some.map((relay) => relay.start().ready()))
  await quiet(runningPids(fleet))
  return { master, relays, groups }
}

function measureMuster(sites: number, { runs, attempt, defaultDeadline }: Options) {
  const asking = defaultDeadline ? { strict: true } : PATIENTLY
  const minions = sites * SITE_MINIONS
  const processes = new Processes()
  return withFleet(async (fleet) => {
    const { master, relays, groups } = await startHubs(fleet, processes.root, sites)
    await Promise.all(shares(groups).map((share) => processes.worker('crowd', share)))
    const samples = await sampleRested(runs, minions, () => timeJob(master, minions, asking))
    const [masterMiB = 0, ...relaysMiB] = [master, ...relays].map(({ process }) => memoryMiB(process?.pid, 'VmHWM'))
    const restarts = []
    for (const [role, host] of [
      ['master', master],
      ['relay', relays[0] ?? master],
    ] as const) {
      for (let run = 0; run < Math.min(runs, RESTARTS_MAX); run++) {
        await rested(minions)
        const figures = await attempt(`the restart of a ${role}`, () => restart(host, master, minions))
        if (figures) restarts.push({ role, ...figures })
      }
    }
    return { samples, masterMiB, relaysMiB, restarts }
  }).finally(() => processes.destroy())
}

export async function* largeFleet(options: Options): AsyncIterable<Row> {
  const sites = names('site', scaled(20, options))
  const { samples, masterMiB, relaysMiB, restarts } = await measureMuster(sites.length, options)
  const floor = await options.attempt('the floor', () => measureFloor(sites, options.runs))
  const tuned = await options.attempt('the tuned floor', () => measureFloor(sites, options.runs, ['tuned']))
  const against = [
    { peer: 'the floor', samples: floor, maxRatio: 1.25 },
    { peer: 'the tuned floor', samples: tuned },
  ]
  const work = `${count(sites.length * SITE_MINIONS)} minions, ${sites.length} relays: submit to last result stored`
  yield { work, unit: 'ms', samples, against }
  yield { work: "Its master's peak RSS", unit: 'MiB', samples: [masterMiB] }
  yield { work: "Its relays' peak RSS", unit: 'MiB', samples: relaysMiB }
  for (const [role, alike] of groupBy(restarts, (each) => each.role)) {
    const killed = `Its ${role} is killed and started`
    yield { work: `${killed}: all answer again`, unit: 'ms', samples: alike.map(({ ms }) => ms), max: 15_000 }
    yield { work: `${killed}: \`manage.down\` answers`, unit: 'ms', samples: alike.map(({ downMs }) => downMs) }
  }
  const calledDown = restarts.map((each) => each.calledDown)
  if (restarts.length > 0) yield { work: 'Minions called down meanwhile', unit: 'count', samples: calledDown, max: 0 }
}
