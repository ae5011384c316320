// Draws a fleet: small, so that a history is cheap, and of every shape that muster supports.
import type { Role } from '../../../src/protocol/names.ts'
import type { Dice } from './dice.ts'

export interface HostPlan {
  id: string
  /** `scoped` tells a site master from a master of the fleet. */
  roles: Role[]
  scoped: boolean
  site: string
  join: string[]
  advertises: boolean
  directReturns: boolean
  concurrentJobs: number
  /** Whether an operator will try to revoke it. */
  doomed: boolean
}

export function isFleetMaster({ roles, scoped }: HostPlan): boolean {
  return roles.includes('master') && !scoped
}

export function isHub({ roles }: HostPlan): boolean {
  return roles.some((role) => role !== 'minion')
}

export function governs(master: HostPlan, site: string | null): boolean {
  return master.roles.includes('master') && (!master.scoped || master.site === site)
}

/** The founder comes first. */
export function drawLayout(dice: Dice): HostPlan[] {
  const hosts: HostPlan[] = []
  const add = (id: string, roles: Role[], site: string, parents: HostPlan[]): void => {
    hosts.push({
      id,
      roles: roles.includes('minion') || dice.chance(0.85) ? roles : [...roles, 'minion'],
      scoped: roles.includes('master') && site !== 'default',
      site,
      join: parents.length > 0 ? dice.some(parents, 3).map((parent) => parent.id) : [],
      advertises: roles.includes('master') && dice.chance(0.7),
      directReturns: dice.chance(0.12),
      concurrentJobs: dice.pick([1, 1, 2, 32]),
      doomed: false,
    })
  }
  // Most faults show in a fleet of four hosts, at a third of the cost.
  const large = dice.chance(0.25)
  for (let n = 1, count = dice.pick(large ? [1, 2, 3] : [1, 1, 2]); n <= count; n++)
    add(`master${n}`, ['master'], 'default', hosts)
  const masters = [...hosts]
  const sites = ['east', 'west'].slice(0, large ? dice.between(1, 2) : 1)
  for (const site of sites) {
    const hubs = (): HostPlan[] => hosts.filter((host) => isHub(host) && host.site === site)
    for (let n = 1, count = dice.pick(large ? [1, 2] : [0, 1]); n <= count; n++) {
      const parents = dice.chance(0.3) ? hosts.filter(isHub) : masters
      if (dice.chance(0.25)) add(`${site}-m${n}`, ['master', 'relay'], site, parents)
      else add(`${site}-r${n}`, ['relay'], site, parents)
    }
    for (let n = 1, count = large && sites.length === 1 ? dice.between(2, 4) : dice.between(1, 3); n <= count; n++) {
      add(`${site}${n}`, ['minion'], site, hubs().length > 0 && dice.chance(0.8) ? hubs() : [...hubs(), ...masters])
    }
  }
  for (const host of dice.chance(0.4) ? dice.some(hosts, 3) : []) {
    host.doomed = true
    const rest = hosts.filter(({ doomed }) => !doomed)
    host.doomed = rest.length > 0 && stranded(rest).length === 0
  }
  return hosts
}

/** Those of these hosts that no chain of `--join` addresses among them ties to a master that stays. */
export function stranded(hosts: HostPlan[]): HostPlan[] {
  const reached = new Set(hosts.filter((host) => isFleetMaster(host) && !host.doomed).slice(0, 1))
  for (const hub of reached) {
    if (!isHub(hub)) continue
    for (const host of hosts) if (host.join.includes(hub.id) || hub.join.includes(host.id)) reached.add(host)
  }
  return hosts.filter((host) => !reached.has(host))
}
