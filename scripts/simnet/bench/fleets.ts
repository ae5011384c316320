// Fleets of real agents, each in a process of its own.
import { batches } from '../../../src/base/batches.ts'
import { ProcessFleet } from '../process-fleet.ts'
import type { ProcessHost } from '../process-host.ts'
import { until } from '../until.ts'
import { names } from './rows.ts'
import { timeJob } from './timing.ts'

const STARTS_AT_ONCE = 8

export interface Hosts {
  master: ProcessHost
  relays: ProcessHost[]
  minions: ProcessHost[]
}

export async function withFleet<T>(measure: (fleet: ProcessFleet) => Promise<T>): Promise<T> {
  const fleet = new ProcessFleet()
  try {
    return await measure(fleet)
  } finally {
    await fleet.destroy()
  }
}

/** Each relay has a site of its own, and the minions are spread over them. Resolves once all answer. */
export async function populate(
  fleet: ProcessFleet,
  size: { minions: number; relays: number },
  masterConfig: Record<string, unknown> = {},
): Promise<Hosts> {
  const master = await fleet.master('master', masterConfig)
  const relays: ProcessHost[] = []
  for (const some of batches(names('relay', size.relays), STARTS_AT_ONCE)) {
    relays.push(...(await Promise.all(some.map((id) => fleet.relay(master, id, id)))))
  }
  const token = await master.token()
  const minions: ProcessHost[] = []
  for (const some of batches(names('minion', size.minions), STARTS_AT_ONCE)) {
    for (const id of some) {
      const parent = relays[minions.length % relays.length] ?? master
      minions.push(fleet.minion(id, [parent.address], token))
    }
    await until(`${minions.length} minions to answer`, () => timeJob(master, minions.length))
  }
  return { master, relays, minions }
}

export function runningPids(fleet: ProcessFleet): (number | undefined)[] {
  return fleet.hosts.filter(({ running }) => running).map(({ process }) => process?.pid)
}
