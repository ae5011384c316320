// A master's view of the fleet, for `muster status`.

import { inIdOrder } from '../../base/order.ts'
import { isFleetMaster } from '../../fleet/authority.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { Key } from '../../protocol/names.ts'
import type { Grant } from '../../protocol/records.ts'
import { Registrar } from '../enrolment/index.ts'
import { Returners } from '../returners/index.ts'
import { ConfigDriftDetector } from './master.ts'
import type { NodeView, StatusView } from './protocol.ts'

type Services = Pick<MasterContext, 'hub' | 'issuer' | 'membership' | 'parts' | 'presenceTracker' | 'selection'>

export async function withFleet(own: StatusView, master: Services): Promise<StatusView> {
  const { parts, membership } = master
  const [returners = [], differences] = await Promise.all([
    parts.find(Returners)?.lag(),
    parts.get(ConfigDriftDetector).differences(),
  ])
  return { ...own, ...(membership.self && fleetStatus(master)), returners, warnings: [...own.warnings, ...differences] }
}

function fleetStatus(master: Services): Pick<StatusView, 'tree' | 'minions' | 'openJobs'> {
  const { membership, hub, presenceTracker, selection, issuer } = master
  const registrar = master.parts.get(Registrar)
  const { roster, key: own } = membership
  const hubs = membership.watchedHubs()
  const nodes = new Map(hubs.sort(inIdOrder).map((grant) => [grant.key, nodeView(master, grant)]))

  const minions = { up: 0, down: 0, pending: registrar.pendingCount }
  for (const { key, id } of selection.minions()) {
    const link = presenceTracker.presence.links(key).at(-1)
    const node = nodes.get(link?.node ?? presenceTracker.absence(key)?.node ?? own) ?? nodes.get(own)
    minions[link ? 'up' : 'down']++
    if (node && link) node.minionsUp++
    else node?.minionsDown.push({ id, reason: presenceTracker.explain(key) })
  }

  const parentOf = (key: Key): Key =>
    hub.router.routes.get(key)?.path.at(-2) ?? presenceTracker.outages.get(key)?.parent ?? own
  /** Remembered parents can form a cycle, which could not be reached from the tree's root. */
  const isRooted = (key: Key, hops = 0): boolean =>
    key === own || (nodes.has(key) && hops < nodes.size && isRooted(parentOf(key), hops + 1))
  const tree: NodeView[] = []
  for (const [key, node] of nodes) {
    if (key === own) tree.unshift(node)
    else if (isFleetMaster(roster.grant(key))) tree.push(node)
    else nodes.get(isRooted(key) ? parentOf(key) : own)?.children.push(node)
  }
  return { tree, minions, openJobs: issuer.openCount }
}

function nodeView({ hub: { router }, presenceTracker }: Services, { key, id, roles, site }: Grant): NodeView {
  const down = router.routes.has(key) ? null : presenceTracker.explainer.unreachable([key])
  return {
    id,
    roles,
    site,
    version: router.topology.advert(key)?.version ?? null,
    down,
    minionsUp: 0,
    minionsDown: [],
    children: [],
  }
}
