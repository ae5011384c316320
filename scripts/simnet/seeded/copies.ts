// The faults of virtual machines: a host is rolled back, cloned or restored. A history has one at most, since two
// hosts that both forget can leave no one who knows.
import { markRestored } from '../../../src/features/backup/mark-restored.ts'
import { provesRollback } from './copy-checks.ts'
import type { Fleet } from './fleet.ts'
import { isHub } from './layout.ts'
import type { Machine } from './machine.ts'

type Schedule = (delayMs: number, action: () => void) => void

const FAULTS = [
  'minion rolled back',
  'minion rolled back',
  'memory rolled back',
  'minion cloned',
  'minion cloned',
  'master rolled back',
  'master rolled back',
  'master restored',
] as const

/** Takes a snapshot now, and uses it later. */
export function copyHost(fleet: Fleet, schedule: Schedule): void {
  const { dice, tally, say } = fleet.stage
  const fault = dice.pick(FAULTS)
  const hosts = fault.startsWith('master') ? fleet.masters : fleet.machines.filter(({ plan }) => !isHub(plan))
  const machine = dice.pick(hosts)
  if (fault === 'memory rolled back' && !machine.isAtRest) return
  const snapshot = machine.disk.snapshot()
  const afterMs = dice.spanMs(fault === 'memory rolled back' ? 3000 : 100, 30_000)
  const downMs = dice.spanMs(10, 5000)
  say?.(machine.id, `! snapshot, for ${fault} in ${afterMs} ms`)
  if (fault === 'memory rolled back') {
    // A process cannot be copied. So it stands still, while a twin with the same run lives the past that gets lost.
    const twin = machine.copy(snapshot, true)
    machine.suspend(afterMs)
    twin.start()
    schedule(afterMs, () => {
      twin.retire()
      fleet.ledger.forgot(machine)
    })
  }
  schedule(afterMs, () => {
    say?.(machine.id, `! ${fault}`)
    tally.count(fault)
    if (fault === 'minion cloned') clone(machine.copy(snapshot, false), schedule, dice.spanMs(3000, 60_000))
    else if (fault !== 'memory rolled back') rollBack(fleet, machine, snapshot, fault === 'master restored', downMs)
    schedule(downMs, () => {})
  })
}

function clone(twin: Machine, schedule: Schedule, forMs: number): void {
  twin.start()
  schedule(forMs, () => twin.retire())
}

function rollBack(fleet: Fleet, machine: Machine, snapshot: Map<string, Uint8Array>, restore: boolean, downMs: number) {
  machine.crash(true, downMs)
  machine.disk.replace(snapshot)
  machine.mayForget = true
  machine.wasRolledBack = true
  fleet.ledger.forgot(machine)
  if (!machine.plan.roles.includes('master')) return
  machine.wentBack = true
  for (const peer of fleet.machines)
    if (provesRollback(peer.disk.snapshot(), machine)) peer.knowsLostPastOf.add(machine)
  if (restore) void markRestored(machine.disk.offline(), Math.floor(machine.wallMs))
}
