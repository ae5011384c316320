import { setFlagsFromString } from 'node:v8'
import type { Settings } from '../core/settings.ts'
import { isHub } from '../fleet/authority.ts'

/** Fits V8 to an agent's roles. It must be called before the agent's code is loaded. */
export function tuneV8(settings: Settings): void {
  // By default a heap may grow to four times what is live before it is collected, and a master's holds the whole fleet.
  if (isHub(settings)) setFlagsFromString('--heap-growing-percent=50')
  // A minion runs most code a few times a job, and optimising that costs more than it saves. Later V8s lack the flag.
  else if (process.versions.node.startsWith('20.')) setFlagsFromString('--interrupt-budget=2000000')
}
