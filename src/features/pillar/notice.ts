import { limits } from '../../base/limits.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Time } from '../../protocol/statements.ts'

/** Goes with the time. It tells a minion that there is a pillar, and how long the fleet is to take over fetching it. */
export function pillarNotice({ hasPillar, membership: { roster } }: AgentContext): Pick<Time, 'pillarSpreadMs'> {
  if (!hasPillar?.()) return {}
  const minions = roster.sites().reduce((sum, site) => sum + roster.minionCount(site), 0)
  return { pillarSpreadMs: minions * limits.pillarRefreshGapMs }
}
