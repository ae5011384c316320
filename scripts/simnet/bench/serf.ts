// Serf with its default settings, on loopback.
import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { freeAddress, freeUdpAddress } from '../ports.ts'
import { until } from '../until.ts'
import { Processes } from './processes.ts'
import { names } from './rows.ts'
import { rest, run, sample } from './timing.ts'

/** A query is gossiped, and now and then misses a member. Such a run is left out, which favours Serf. */
const TRIES = 5

/** Serf's nearest to `test.ping` is a query's acknowledgement, and to `cmd.run` a handler's response. */
export async function measureSerf(
  program: string | null,
  members: number,
  runs: number,
): Promise<{ ping: number[]; echo: number[] } | null> {
  if (program === null) return null
  const processes = new Processes()
  try {
    const rpc = await startCluster(processes, program, members)
    const time = (query: string, mark: string) => async () => {
      for (let tries = 0; tries < TRIES; tries++) {
        await rest()
        const ms = await lastAnswerMs(program, [rpc, query], mark, members)
        if (ms !== null) return ms
      }
      throw new Error(`${TRIES} of Serf's queries in a row missed a member`)
    }
    return {
      ping: await sample(runs, time('ping', 'Ack from')),
      echo: await sample(runs, time('echo', 'Response from')),
    }
  } finally {
    await processes.destroy()
  }
}

/** Gives the option that points a command at the first member. */
async function startCluster(processes: Processes, program: string, members: number): Promise<string> {
  let first: { bind: string; rpc: string } | undefined
  for (const name of names('member', members)) {
    const own = { bind: await freeUdpAddress(), rpc: `-rpc-addr=${await freeAddress()}` }
    const join = first ? [`-retry-join=${first.bind}`, '-retry-interval=1s'] : []
    const handler = '-event-handler=query:echo=echo hello'
    processes.start(program, ['agent', `-node=${name}`, `-bind=${own.bind}`, own.rpc, handler, ...join])
    first ??= own
    await until(`Serf's ${name} to start`, () => run(program, ['members', own.rpc]))
  }
  const rpc = first?.rpc ?? ''
  await until("Serf's members to meet, and their gossip to die down", async () => {
    const { serf } = JSON.parse((await run(program, ['info', rpc, '-format=json'])).stdout)
    return Number(serf.members) === members && Number(serf.intent_queue) === 0
  })
  return rpc
}

/** Serf does not know who should answer, and waits out its time-out. So the clock stops at the last answer. */
async function lastAnswerMs(program: string, words: string[], mark: string, members: number): Promise<number | null> {
  const startMs = performance.now()
  const query = spawn(program, ['query', '-timeout=3s', ...words], { stdio: ['ignore', 'pipe', 'ignore'] })
  const answers = new Set<string>()
  try {
    for await (const line of createInterface(query.stdout)) {
      if (line.includes(mark) && answers.add(line).size === members) return performance.now() - startMs
    }
    return null
  } finally {
    query.kill()
  }
}
