// The faults that strike a host or a link at one moment. Each passes by itself.
import type { Fleet } from './fleet.ts'
import type { Machine } from './machine.ts'

const FAULT_MAX_MS = 30_000

const HOST_FAULTS = [
  'kill',
  'power cut',
  'power cut',
  'clean stop',
  'pause',
  'clock step',
  'full disk',
  'full disk',
] as const
const LINK_FAULTS = ['reset', 'one-sided reset', 'half-open link'] as const

/** Strikes one of the hosts, or its links. Returns how long it lasts. */
export function strike(fleet: Fleet, victims: Machine[]): number {
  const { dice } = fleet.stage
  const machine = dice.pick(victims)
  const forMs = dice.spanMs(dice.pick([10, 1000]), FAULT_MAX_MS)
  if (dice.chance(0.65)) strikeHost(fleet, machine, forMs)
  else if (dice.chance(0.5)) strikeLink(fleet, machine)
  else partition(fleet, machine, forMs)
  return forMs
}

function strikeHost({ stage }: Fleet, machine: Machine, forMs: number): void {
  const fault = stage.dice.pick(HOST_FAULTS)
  if (!machine.life || (fault === 'clean stop' && !machine.node)) return
  stage.say?.(machine.id, `! ${fault}, for ${forMs} ms`)
  if (fault !== 'full disk') stage.tally.count(fault)
  switch (fault) {
    case 'kill':
    case 'power cut':
      machine.crash(fault === 'power cut', forMs)
      break
    case 'clean stop':
      machine.stop(forMs)
      break
    case 'pause':
      machine.life.pause(forMs)
      break
    case 'clock step':
      machine.hasStepped = true
      machine.skewMs += stage.dice.pick([-1, 1]) * stage.dice.spanMs(100, 36_000_000)
      break
    case 'full disk':
      machine.disk.full = true
      machine.mayForget = true
      stage.timeline.after(forMs, () => {
        machine.disk.full = false
      })
      break
  }
}

export function strikeLink({ stage, network }: Fleet, { id }: Machine): void {
  const wires = network.wires().filter(({ port }) => port.id === id)
  if (wires.length === 0) return
  const wire = stage.dice.pick(wires)
  const fault = stage.dice.pick(LINK_FAULTS)
  stage.say?.(wire.port.id, `! ${fault}, to ${wire.other.port.id}`)
  stage.tally.count(fault)
  if (fault === 'half-open link') wire.deaf = true
  else wire.reset()
  if (fault === 'reset') wire.other.reset()
  else wire.other.deaf ||= fault === 'one-sided reset' || stage.dice.chance(0.5)
}

/** Cuts off a site or some hosts from the rest, or only from a few, so that a way round may remain. */
function partition({ stage, network, machines }: Fleet, machine: Machine, forMs: number): void {
  const { dice } = stage
  const { site } = machine.plan
  const inside = dice.chance(0.4)
    ? machines.filter(({ plan }) => plan.site === site)
    : [machine, ...dice.some([machine, ...machines], 2)]
  const outside = (dice.chance(0.7) ? machines : dice.some(machines, 3)).filter((host) => !inside.includes(host))
  const these = inside.map(({ id }) => id)
  const those = outside.map(({ id }) => id)
  stage.say?.('network', `! partition of ${these.join()} from ${those.join()}, for ${forMs} ms`)
  stage.tally.count('partition')
  const facing = (a: string, b: string): boolean => these.includes(a) && those.includes(b)
  stage.timeline.after(
    forMs,
    network.partition((a, b) => facing(a, b) || facing(b, a)),
  )
}
