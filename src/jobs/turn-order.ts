import { inIdOrder } from '../base/order.ts'
import { listedIds } from '../fleet/targeting.ts'
import type { Target } from '../protocol/job.ts'

/** The order of a rollout: as the operator listed the hosts, and for any other kind of target by id. */
export function inTurnOrder<T extends { id: string }>({ type, expression }: Target, hosts: T[]): T[] {
  if (type !== 'list') return hosts.toSorted(inIdOrder)
  const places = new Map(listedIds(expression).map((id, place) => [id, place]))
  return hosts.toSorted((a, b) => (places.get(a.id) ?? 0) - (places.get(b.id) ?? 0))
}
