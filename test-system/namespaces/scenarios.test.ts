import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { afterAll, expect, test } from 'vitest'
import { until } from '../../scripts/simnet/until.ts'

/** One for each kind of nftables rule, and those whose faults only root can make real. */
const SCENARIOS = [
  'link-silent',
  'link-dropped',
  'one-end-reset',
  'idle-links',
  'lossy-partition',
  'name-moves',
  'minion-disk-full',
  'master-disk-full',
  'clone',
]

function simnet(scenario: string) {
  const words = ['--import', 'tsx', 'scripts/simnet/main.ts', 'run', '--namespaces', '--quick', scenario]
  const child = spawn(process.execPath, words, { stdio: ['ignore', 'pipe', 'inherit'] })
  const run = { child, printed: '', status: once(child, 'close').then(([status]) => status) }
  child.stdout.on('data', (text) => {
    run.printed += text
  })
  return run
}

function machineState(): string[] {
  const commands = ['ip -brief address', 'ip netns', 'nft list tables', 'cat /etc/hosts /proc/sys/net/ipv4/ip_forward']
  const mounts = readFileSync('/proc/self/mounts', 'utf8').match(/.*(simnet|netns| \/run | \/etc\/hosts ).*/g) ?? []
  return [...mounts, ...commands.map((command) => execFileSync('sh', ['-c', command], { encoding: 'utf8' }))]
}

/** The command lines of the processes that a run has started, which all inherit its mark. */
function processesOf(mark: string): string[] {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'utf8').includes(mark)
        ? readFileSync(`/proc/${pid}/cmdline`, 'utf8')
        : []
    } catch {
      // It is no process, or has just ended.
      return []
    }
  })
}

const before = machineState()
afterAll(() => expect(machineState()).toEqual(before))

test.concurrent.for(SCENARIOS)('%s', async (scenario, { expect }) => {
  const run = simnet(scenario)
  expect(await run.status, run.printed).toBe(0)
})

test('a run that is stopped mid-job leaves no process behind', async () => {
  const mark = `stopped-by-${process.pid}`
  process.env.SIMNET_TEST_MARK = mark
  const run = simnet('master-down')
  delete process.env.SIMNET_TEST_MARK
  await until('the master to be killed', () => run.printed.includes('kill: master'))
  expect(processesOf(mark).join()).toContain('muster.js')
  run.child.kill('SIGTERM')
  expect(await run.status).toBe(143)
  await until('its processes to end', () => processesOf(mark).length === 0)
})
