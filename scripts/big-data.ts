// Sends 50 MiB of output and a 1 GiB file through a relay, and watches every agent's memory and a ping meanwhile.
// It reads /proc, so it needs Linux, and about 5 GiB in the temporary directory.
import { spawn } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { writeFile } from 'node:fs/promises'
import path from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { ProcessFleet } from './simnet/process-fleet.ts'
import type { ProcessHost } from './simnet/process-host.ts'
import { memoryMiB } from './simnet/usage.ts'

const MiB = 2 ** 20
const GROWTH_MAX_MIB = 100
const PING_MAX_MS = 2000

/** The whole command, from its start to its exit. Infinite if the ping failed. */
async function pingMs(master: ProcessHost): Promise<number> {
  const startMs = performance.now()
  const { status } = await master.run('web1', 'test.ping')
  return status === 0 ? performance.now() - startMs : Number.POSITIVE_INFINITY
}

async function sameFiles(a: string, b: string): Promise<boolean> {
  const [status] = await once(spawn('cmp', ['-s', a, b], { stdio: 'ignore' }), 'exit')
  return status === 0
}

function describePings(pingsMs: number[]): string {
  const sorted = pingsMs.toSorted((a, b) => a - b).map(Math.round)
  return `${sorted.length} pings: median ${sorted[sorted.length >> 1]} ms, longest ${sorted.at(-1)} ms`
}

const fleet = new ProcessFleet()
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => void fleet.destroy().then(() => process.exit(1)))
try {
  const master = await fleet.master()
  const relay = await fleet.relay(master, 'relay', 'east')
  fleet.minion('web1', [relay.address], await master.token())
  await master.answering(1)
  const idleMs: number[] = []
  while (idleMs.length < 5) idleMs.push(await pingMs(master))
  const before = new Map(fleet.hosts.map((host) => [host, memoryMiB(host.process?.pid, 'VmRSS')]))
  console.log(`idle: ${describePings(idleMs)}`)

  async function measure(what: string, arrivesWhole: () => Promise<boolean>): Promise<void> {
    const startMs = performance.now()
    let tookMs = 0
    const done = arrivesWhole().finally(() => {
      tookMs = performance.now() - startMs
    })
    const pingsMs: number[] = []
    for (; tookMs === 0; await sleep(250)) pingsMs.push(await pingMs(master))
    const growth = [...before].map(([host, rssMiB]) => ({
      id: host.id,
      mib: memoryMiB(host.process?.pid, 'VmHWM') - rssMiB,
    }))
    const whole = await done
    console.log(
      `${what}: ${whole ? 'whole' : 'NOT WHOLE'} in ${(tookMs / 1000).toFixed(1)} s; ${describePings(pingsMs)}`,
    )
    console.log(`  peak RSS above idle, in MiB: ${growth.map(({ id, mib }) => `${id} ${Math.round(mib)}`).join(', ')}`)
    if (!whole || growth.some(({ mib }) => mib >= GROWTH_MAX_MIB) || Math.max(...pingsMs) > PING_MAX_MS)
      process.exitCode = 1
  }

  const at = (name: string) => path.join(fleet.root, name)
  const text = randomBytes(25 * MiB).toString('hex')
  await writeFile(at('text'), text)
  await measure(
    '50 MiB of output',
    async () => (await master.lines('web1', 'cmd.run', `cat ${at('text')}`)).web1?.return === text,
  )

  const block = randomBytes(MiB)
  function* blocks() {
    for (let count = 0; count < 1024; count++) yield block.fill(`${count} `, 0, 16)
  }
  await writeFile(at('source'), blocks())
  await measure('a 1 GiB file', async () => {
    const { status } = await master.run('cp', 'web1', at('source'), at('copy'))
    return status === 0 && (await sameFiles(at('source'), at('copy')))
  })
} finally {
  await fleet.destroy()
}
