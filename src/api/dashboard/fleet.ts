// The fleet, grains and keys, in the page's shapes.
import { groupBy } from '../../base/batches.ts'
import { byCodeUnit, inIdOrder } from '../../base/order.ts'
import type { Access } from '../../features/access/access.ts'
import type { NodeView } from '../../features/status/protocol.ts'
import { bareCall } from '../../protocol/calls.ts'
import { Denied } from '../../protocol/control/caller.ts'
import type { KeyView } from '../../protocol/control/views.ts'
import { textOf } from '../../protocol/returns.ts'
import { isDict, type Value } from '../../value/value.ts'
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
  const allowed = new Set(rights.within(hosts.map(({ id }) => id)))
  return {
    user: rights.user,
    master: status.id,
    hubs: status.tree.flatMap((node) => hubsFrom(node, null)),
    clusters,
    mayRun: rights.unlimited || allowed.size > 0,
    barred: hosts.flatMap(({ id }) => (allowed.has(id) ? [] : id)),
    pendingKeys: rights.mayCall('wheel', bareCall('key.list_all')) ? (status.minions?.pending ?? 0) : null,
    warnings: status.warnings,
  }
}

function hubsFrom({ id, roles, site, down, children }: NodeView, parent: string | null): Hub[] {
  const role = parent === null ? 'master' : roles.includes('master') ? 'site master' : 'relay'
  return [{ id, role, site, parent, down }, ...children.flatMap((child) => hubsFrom(child, id))]
}

/** The grains that identify the host come first, and long or empty ones last. */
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

export function waitingKeys(keys: KeyView[], access: Access): WaitingKey[] {
  const holdersById = groupBy(
    keys.filter(({ state }) => state === 'accepted'),
    ({ id }) => id,
  )
  const [mayAccept, mayReject] = ['accept', 'reject'].map((action) =>
    access.rights.mayCall('wheel', bareCall(`key.${action}`)),
  )
  const mayReplace = (holders: KeyView[]): boolean => {
    try {
      access.admitKeys(holders)
      return true
    } catch (error) {
      if (error instanceof Denied) return false
      throw error
    }
  }
  return keys
    .filter(({ state }) => state !== 'accepted')
    .map((view): WaitingKey => {
      const holders = holdersById.get(view.id) ?? []
      const actions: WaitingKey['actions'] = []
      if (mayAccept && !view.roles.includes('master') && mayReplace(holders)) actions.push('accept')
      if (mayReject && view.state !== 'rejected') actions.push('reject')
      return { ...view, holders, actions }
    })
    .sort(inIdOrder)
}
