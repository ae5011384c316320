import { every } from '../../base/clock.ts'
import type { PresenceTracker } from '../../inventory/presence-tracker.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Key } from '../../protocol/names.ts'
import type { Registrar } from './registrar.ts'

const SWEEP_MS = 1000

/**
 * Deletes the keys of ephemeral hosts that have been down for their time. That time counts only while this master
 * runs, and while every node that the host could be linked to is in reach: otherwise it may be alive behind one.
 */
export function reapEphemeral(
  host: Pick<AgentContext, 'clock' | 'log' | 'membership'>,
  presenceTracker: PresenceTracker,
  registrar: Registrar,
): void {
  const { membership, clock, log } = host
  let downMs = new Map<Key, number>()
  every(clock, SWEEP_MS, () => {
    const before = downMs
    downMs = new Map()
    for (const [key] of [...presenceTracker.presence.absences()]) {
      const grant = membership.grant(key)
      if (!membership.self || grant?.ephemeralMs == null) continue
      const counts = presenceTracker.isSurelyDown(grant)
      // The first sweep that finds a host down adds no time, as the host may have left only a moment before.
      const totalMs = (before.get(key) ?? -SWEEP_MS) + (counts ? SWEEP_MS : 0)
      downMs.set(key, totalMs)
      if (!counts || totalMs < grant.ephemeralMs) continue
      log.info({ id: grant.id }, 'deleting an ephemeral host that stayed down')
      registrar.change('delete', key, [], 'ephemeral')
    }
  })
}
