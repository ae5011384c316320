import { existsSync } from 'node:fs'
import { join } from 'node:path'
import type { StateSettings } from '../../config/states.ts'

/** False if every minion's pillar is sure to be empty. */
export function hasPillar({ pillarRoots, sources }: StateSettings): boolean {
  return (
    sources.extPillar.length > 0 || [...pillarRoots.values()].flat().some((root) => existsSync(join(root, 'top.sls')))
  )
}
