// The fleet, grains and keys, in the page's shapes.
import { groupBy } from '../../core/batches.ts'
import { bareCall } from '../../core/calls.ts'
import type { KeyView, NodeView } from '../../core/control.ts'
import { byCodeUnit, inIdOrder } from '../../core/order.ts'
import { textOf } from '../../core/returns.ts'
import { isDict, type Value } from '../../core/value.ts'
import type { Exchange } from '../context.ts'
import { ask } from './asking.ts'
import type { Cluster, Fleet, Grain, Hub, WaitingKey } from './wire.ts'

const TELLING_GRAINS = /^(fqdn|ipv4|kernelrelease|mem_total|num_cpus|os|osrelease|roles?|site)$/
const LONG_GRAIN_CHARS = 200

export async function fleetOf(c: Exchange): Promise<Fleet> {
  const { rights } = c.var.access
  const { status } = await ask(c, { type: 'status' }, 'status')
  const { hosts } = await ask(c, { type: 'hosts', query: { type: 'list' } }, 'hosts')
  const clusters = [...groupBy(hosts, ({ site, hub }) => `${site} ${hub ?? ''}`).values()].map(
    (members): Cluster => ({
      site: members[0]?.site ?? '',
      hub: members[0]?.hub ?? null,
      ids: members.map(({ id }) => id),
      down: members.flatMap(({ id, down }): Cluster['down'] => (down === null ? [] : [[id, down]])),
    }),
  )
  return {
    user: rights.user,
    master: status.id,
    hubs: status.tree.flatMap((node) => hubsFrom(node, null)),
    clusters,
    pendingKeys: rights.mayCall('wheel', bareCall('key.list_all')) ? (status.minions?.pending ?? 0) : null,
    warnings: status.warnings,
  }
}

function hubsFrom({ id, roles, site, down, children }: NodeView, parent: string | null): Hub[] {
  const role = parent === null ? 'master' : roles.includes('master') ? 'site master' : 'relay'
  return [{ id, role, site, parent, down }, ...children.flatMap((child) => hubsFrom(child, id))]
}

/** What says which host this is comes first, and what is long or empty last. */
export function grainsOf(value: Value): Grain[] {
  const rank = ({ path, values }: Grain): number => {
    const { length } = values.join('')
    return TELLING_GRAINS.test(path) ? 0 : length === 0 || length > LONG_GRAIN_CHARS ? 2 : 1
  }
  return flatGrains(value, []).sort((a, b) => rank(a) - rank(b))
}

function flatGrains(value: Value, path: string[]): Grain[] {
  if (!isDict(value)) return [{ path: path.join(':'), values: (Array.isArray(value) ? value : [value]).map(textOf) }]
  const entries = [...value].map(([key, item]) => [textOf(key), item] as const).sort(([a], [b]) => byCodeUnit(a, b))
  return entries.flatMap(([key, item]) => flatGrains(item, [...path, key]))
}

export function waitingKeys(keys: KeyView[]): WaitingKey[] {
  const holders = new Map(keys.filter(({ state }) => state === 'accepted').map((view) => [view.id, view]))
  return keys
    .flatMap(({ key, id, state, fingerprint, roles, site }): WaitingKey[] => {
      if (state === 'accepted') return []
      const held = holders.get(id)
      return [
        {
          key,
          id,
          state,
          fingerprint,
          roles,
          site,
          holder: held ? { key: held.key, fingerprint: held.fingerprint } : null,
        },
      ]
    })
    .sort(inIdOrder)
}
