import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'
import { onTestFinished } from 'vitest'
import { timeJob } from '../../scripts/simnet/bench/timing.ts'
import type { ProcessHost } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { numbered, testbed } from '../../test/support/testbed.ts'

type Config = Record<string, unknown>

export async function oneMaster(config: Config, ids = ['web1']) {
  const bed = testbed()
  const master = await bed.master('master', config)
  await bed.minions(ids, [master.address], await master.token())
  await joined(master, ids.length)
  return master
}

/** The minions are linked to the second, so that they outlast the first. */
export async function twoMasters(config: Config, minions: number) {
  const bed = testbed()
  const first = await bed.master('first', config)
  const token = await first.token('--role', 'master')
  const second = await bed.listener('second', ['--master', '--join', first.address, '--token', token], config)
  await bed.minions(numbered('web', minions), [second.address], await second.token())
  for (const master of [first, second]) await joined(master, minions)
  return [first, second]
}

function joined(master: ProcessHost, minions: number) {
  return until('the minions to join', async () => (await master.json('status')).minions?.up === minions)
}

export async function lagOf(master: ProcessHost) {
  return (await master.json('status')).returners[0]
}

export async function caughtUp(...masters: ProcessHost[]) {
  for (const master of masters) {
    const isDone = ({ pending, error }) => pending === 0 && error === null
    await until(`${master.id} to catch up`, async () => isDone(await lagOf(master)), 400_000)
  }
}

interface Database {
  kill(): Promise<unknown>
  start(): Promise<unknown>
  results(): Promise<number>
}

/** 100 jobs on 100 minions. The database is killed while results are being written, and then a master. */
export async function tenThousandResults(config: Config, database: Database) {
  const [first, second] = await twoMasters(config, 100)
  const jobs = async (count: number, ...masters: ProcessHost[]) => {
    for (let job = 0; job < count; job++) await timeJob(masters[job % masters.length], 100, { timeoutMs: 600_000 })
  }
  const grown = (from: number) => until('results to be written', async () => (await database.results()) > from)

  await Promise.all([jobs(40, first, second), grown(0).then(() => database.kill())])
  await jobs(20, first, second)
  await until(
    'the history to be shared',
    async () => (await second.json('job', 'list', '-n', '99')).filter(({ counts }) => counts.ok === 100).length === 60,
  )
  await database.start()
  await Promise.all([jobs(20, second), grown(await database.results()).then(() => first.kill())])
  await first.start().ready()
  await joined(first, 100)
  await jobs(20, first, second)
  await caughtUp(second, first, second)
}

/** Passes bytes to a port. While `swallowing` is set, no answer comes back after a request that holds `word`. */
export async function replySwallower(port: number, word: string) {
  const sockets: Socket[] = []
  const state = {
    swallowing: true,
    swallowed: 0,
    port: 0,
    cut: () => sockets.splice(0).map((socket) => socket.destroy()),
  }
  const server = createServer((client) => {
    const upstream = connect(port, '127.0.0.1')
    let isMute = false
    sockets.push(client, upstream)
    client.on('data', (bytes) => {
      isMute ||= state.swallowing && bytes.includes(word)
      upstream.write(bytes)
    })
    upstream.on('data', (bytes) => (isMute ? state.swallowed++ : client.write(bytes)))
    for (const [one, other] of [
      [client, upstream],
      [upstream, client],
    ])
      one.on('error', () => {}).on('close', () => other.destroy())
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => {
    state.cut()
    server.close()
  })
  state.port = (server.address() as AddressInfo).port
  return state
}
