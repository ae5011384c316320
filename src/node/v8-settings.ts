import { setFlagsFromString } from 'node:v8'
import type { Settings } from '../config/settings.ts'
import { isHub } from '../fleet/authority.ts'

const HUB_FLAGS = [
  // By default a heap may grow to four times its live size before a collection, and a master's holds the whole fleet.
  '--heap-growing-percent=50',
  // V8 puts objects straight into the old generation where earlier ones from the same code lived long. A hub's bursts
  // mislead it: short-lived objects then land there, and keep alive the young ones that they point to.
  '--no-allocation-site-pretenuring',
]

/** Later V8s lack these. */
const NODE_20_MINION_FLAGS = [
  // A minion runs most code a few times a job, and optimising that costs more than it saves.
  '--interrupt-budget=2000000',
  // Once a minion falls idle, V8 compacts its heap up to three times. The first frees nearly all.
  '--memory-reducer-single-gc',
]

/** Fits V8 to an agent's roles. It must be called before the agent's code is loaded. */
export function tuneV8(settings: Settings): void {
  if (isHub(settings)) for (const flag of HUB_FLAGS) setFlagsFromString(flag)
  else if (process.versions.node.startsWith('20.')) for (const flag of NODE_20_MINION_FLAGS) setFlagsFromString(flag)
  // V8 gives a function its inline caches only after several calls, which a minion's code is slow to reach.
  if (!isHub(settings)) setFlagsFromString('--no-lazy-feedback-allocation')
}
