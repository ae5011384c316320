import { MusterError } from '../base/errors.ts'
import { isFleetMaster } from '../fleet/authority.ts'
import type { AgentContext } from '../net/agent-context.ts'
import type { Grant } from '../protocol/records.ts'
/** Founds a fleet if there is none to join. A master of the fleet also grants itself any change of its other roles. */
export async function grantSelf(host: Pick<AgentContext, 'log' | 'membership' | 'settings'>): Promise<void> {
  const { membership, settings, log } = host
  const { key, self } = membership
  const { id, roles, join } = settings
  if (membership.fleet === null && join.length === 0) {
    if (settings.token !== null)
      throw new MusterError('usage', 'a token is for joining a fleet. Give --join too, or leave it out to found one.')
    const master = { number: 0, scoped: false }
    const grant: Grant = {
      type: 'grant',
      key,
      id,
      site: settings.site ?? 'default',
      roles,
      generation: 0,
      master,
      token: null,
      ephemeralMs: null,
    }
    await membership.found(grant)
    log.info({ fleet: membership.fleet }, 'founded a fleet')
  } else if (self && isFleetMaster(self) && self.roles.toSorted().join() !== roles.toSorted().join()) {
    membership.issue({ ...self, roles, generation: membership.roster.nextGeneration(key) })
  } else if (self && !self.master && join.length === 0) {
    throw new MusterError(
      'usage',
      `${settings.dataDir} belongs to a ${self.roles.join(' and ')} of a fleet, so it cannot found another. Use an empty data directory.`,
    )
  }
}
