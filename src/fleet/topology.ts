import { append } from '../base/batches.ts'
import { limits } from '../base/limits.ts'
import type { Key } from '../protocol/names.ts'
import type { Advert, Signed } from '../protocol/statements.ts'

export interface Route {
  /** From this node to the other, both included. */
  path: Key[]
  /** Names the links on the path. While it stays the same, nothing sent that way is lost for want of a link. */
  epoch: string
}

/** The links among masters and relays, from each one's latest advert. */
export class Topology {
  readonly #self: Key
  readonly #adverts = new Map<Key, { advert: Advert; signed: Signed }>()

  constructor(self: Key) {
    this.#self = self
  }

  advert(key: Key): Advert | undefined {
    return this.#adverts.get(key)?.advert
  }

  signedAdverts(): Signed[] {
    return [...this.#adverts.values()].map(({ signed }) => signed)
  }

  holds({ by, body }: Signed): boolean {
    const held = this.#adverts.get(by)?.signed.body
    return held !== undefined && Buffer.compare(held, body) === 0
  }

  /** True if the advert is newer than the one that was held. */
  learn(advert: Advert, signed: Signed): boolean {
    if (advert.serial <= (this.advert(signed.by)?.serial ?? -1)) return false
    this.#adverts.set(signed.by, { advert, signed })
    return true
  }

  retain(isMember: (key: Key) => boolean): void {
    for (const key of this.#adverts.keys()) if (!isMember(key)) this.#adverts.delete(key)
  }

  /** The shortest route to each node in reach. A link counts only if both its ends name it. */
  routes(isMaster: (key: Key) => boolean): Map<Key, Route> {
    const named = new Set<string>()
    for (const [key, { advert }] of this.#adverts) for (const { id } of advert.links) named.add(key + id)

    const routes = new Map([[this.#self, { path: [this.#self], epoch: this.advert(this.#self)?.boot ?? '' }]])
    // The loop visits what it adds, which makes it a breadth-first search.
    for (const [key, { path, epoch }] of routes) {
      if (path.length > limits.routeMaxHops) continue
      const links = (this.advert(key)?.links ?? []).filter(({ peer, id }) => named.has(peer + id))
      // Of equal routes, one through a master shows less to the relays of other sites.
      for (const { peer, id } of links.sort((a, b) => Number(isMaster(b.peer)) - Number(isMaster(a.peer)))) {
        if (!routes.has(peer)) routes.set(peer, { path: [...path, peer], epoch: epoch + id })
      }
    }
    return routes
  }

  /** The nodes that join this one, directly or through others that pass `within`. In a loop, that includes this one. */
  descendants(within: (key: Key) => boolean): Set<Key> {
    const children = new Map<Key, Key[]>()
    for (const [key, { advert }] of this.#adverts) {
      if (within(key)) for (const parent of advert.parents) append(children, parent, key)
    }
    const found = new Set(children.get(this.#self))
    for (const key of found) for (const child of children.get(key) ?? []) found.add(child)
    return found
  }
}
