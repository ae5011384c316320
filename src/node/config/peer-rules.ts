import type { PeerRule } from '../../core/settings.ts'
import { isDict } from '../../core/value.ts'
import type { Entry } from './entry.ts'

/** Under each caller, Salt lists functions, and maps from a target to the functions that may be called on it. */
export function readPeerRules(entry: Entry): PeerRule[] {
  return entry.entries().flatMap(([caller, allowed]) => {
    const anywhere = allowed.items().filter((item) => !isDict(item.value))
    const targeted = allowed.items().flatMap((item) => (isDict(item.value) ? item.entries() : []))
    const rule = (targets: string | null, functions: Entry[]) => ({
      caller,
      functions: functions.map((item) => item.text()),
      targets,
    })
    return [
      ...(anywhere.length > 0 ? [rule(null, anywhere)] : []),
      ...targeted.map(([targets, functions]) => rule(targets, functions.items())),
    ]
  })
}
