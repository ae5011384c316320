// Loads the code for an agent's roles, so that a minion never loads a master's.

import { Catalog } from '../features/catalog.ts'
import type { MinionContext, NodeContext } from '../features/context.ts'
import type { Feature, Side } from '../features/feature.ts'
import { catalog, FEATURES } from '../features/list.ts'
import type { Rpc } from '../features/rpc.ts'
import { isHub } from '../fleet/authority.ts'
import type { MasterContext } from '../jobs/master/context.ts'
import type { Hub } from '../net/hub/hub.ts'
import type { Role } from '../protocol/names.ts'
import type { Requests } from './dispatcher.ts'
import type { openMaster } from './master.ts'

export interface Capabilities extends Requests {
  catalog: Catalog
  Hub: typeof Hub | undefined
  openMaster: typeof openMaster | undefined
  /** Each feature's sides for these roles, in the order of the list. */
  sides: { host?: Side<NodeContext>; minion?: Side<MinionContext>; master?: Side<MasterContext> }[]
}

export async function loadCapabilities(roles: Role[], features: readonly Feature[] = FEATURES): Promise<Capabilities> {
  const sides: Capabilities['sides'] = []
  for (const [at, { name, needs = [], host, minion, master }] of features.entries()) {
    const lacking = needs.find((needed) => !features.slice(0, at).some((earlier) => earlier.name === needed))
    if (lacking) throw new Error(`the feature ${name} needs ${lacking} before it in the list`)
    sides.push({
      host: await host?.(),
      minion: roles.includes('minion') ? await minion?.() : undefined,
      master: roles.includes('master') ? await master?.() : undefined,
    })
  }
  const own = features === FEATURES ? catalog : new Catalog(features)
  const requests = new Map<string, Rpc>()
  if (roles.includes('master')) for (const [type, load] of own.requests) requests.set(type, await load())
  return {
    catalog: own,
    requests,
    Hub: isHub({ roles }) ? (await import('../net/hub/hub.ts')).Hub : undefined,
    openMaster: roles.includes('master') ? (await import('./master.ts')).openMaster : undefined,
    sides,
  }
}
