import { limits } from '../../base/limits.ts'
import type { Part } from '../../functions/parts.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Time } from '../../protocol/statements.ts'
import { HeldGrains } from './held-grains/held-grains.ts'
export function open(master: MasterContext): Part[] {
  const { hooks } = master
  hooks.pillarNotice = () => pillarNotice(master)
  hooks.matchByPillar = async (...asked) => (await import('./targets.ts')).matchByPillar(master, ...asked)
  return [new HeldGrains(master)]
}

/** Sent with the time. It tells minions that there is a pillar, and over how long to spread their fetches. */
function pillarNotice({
  hasPillar,
  membership: { roster },
}: Pick<AgentContext, 'hasPillar' | 'membership'>): Pick<Time, 'pillarSpreadMs'> {
  if (!hasPillar?.()) return {}
  const minions = roster.sites().reduce((sum, site) => sum + roster.minionCount(site), 0)
  return { pillarSpreadMs: minions * limits.pillarRefreshGapMs }
}
