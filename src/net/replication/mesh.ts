import type { Address } from '../../base/address.ts'
import { formatAddress } from '../../base/address.ts'
import { Alarm } from '../../base/clock.ts'
import { governs, isFleetMaster } from '../../fleet/authority.ts'
import type { Key } from '../../protocol/names.ts'
import type { Grant } from '../../protocol/records.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Hub } from '../hub/hub.ts'
import type { Uplink } from '../links/uplink.ts'

type Services = Pick<AgentContext, 'clock' | 'membership' | 'ownAddress' | 'settings'>

const WILDCARDS = ['0.0.0.0', '::']
/** A master that has just been seen through a relay is most likely dialling this one already. */
const PATIENCE_MS = 5000

/** Links this master to those that it shares history with, at the addresses that they publish in the roster. */
export class Mesh {
  readonly #host: Services
  readonly #hub: Hub
  readonly #uplinks = new Map<Key, Uplink>()
  /** By master: since when it has been in reach, but only through other nodes. */
  readonly #indirectSinceMs = new Map<Key, number>()
  readonly #review: Alarm

  constructor(host: Services, hub: Hub) {
    this.#host = host
    this.#hub = hub
    this.#review = new Alarm(host.clock, () => this.#dial())
    host.membership.onChange((added) => {
      if (added.some((held) => host.membership.roster.concernsMinions(held))) this.#review.after(0)
    })
    hub.router.onRoutes(() => this.#review.after(0))
  }

  warnings(): string[] {
    const { membership } = this.#host
    const cutOff = [...this.#indirectSinceMs.keys()].filter((key) => {
      const path = this.#hub.router.routes.get(key)?.path ?? []
      return this.#isOverdue(key) && !path.every((node) => membership.grant(node)?.master)
    })
    return cutOff.map(
      (key) =>
        `master ${membership.idOf(key)} is in reach only through relays, so no history is shared with it. Give it --advertise, or list it in --join.`,
    )
  }

  #partners(self: Grant): Grant[] {
    return this.#host.membership.roster
      .masters()
      .filter((other) => other.key !== self.key && (isFleetMaster(other) || governs(self, other.site)))
  }

  #dial(): void {
    const { membership, clock } = this.#host
    const { router } = this.#hub
    if (!membership.self) return
    this.#publish()
    for (const { key } of this.#partners(membership.self)) {
      if (router.peers.has(key) || !router.routes.has(key)) this.#indirectSinceMs.delete(key)
      else if (!this.#indirectSinceMs.has(key)) this.#indirectSinceMs.set(key, clock.now())
      if (this.#indirectSinceMs.has(key) && !this.#isOverdue(key)) this.#review.after(PATIENCE_MS)
      if (!this.#uplinks.has(key))
        this.#uplinks.set(
          key,
          this.#hub.dial(() => this.#addressesOf(key)),
        )
    }
    for (const uplink of this.#uplinks.values()) uplink.nudge()
  }

  #isOverdue(key: Key): boolean {
    return this.#host.clock.now() - (this.#indirectSinceMs.get(key) ?? Number.POSITIVE_INFINITY) >= PATIENCE_MS
  }

  /** Where a master only listens is a guess, which is tried when no other master carries its history here. */
  #addressesOf(key: Key): Address[] {
    const { membership } = this.#host
    const { router } = this.#hub
    const { advertised = [], listening = null } = membership.roster.addresses(key) ?? {}
    if (!membership.grant(key) || router.peers.has(key)) return []
    const viaMasters = router.routes
      .get(key)
      ?.path.slice(1, -1)
      .every((node) => isFleetMaster(membership.grant(node)))
    return advertised.length === 0 && listening && this.#isOverdue(key) && !viaMasters ? [listening] : advertised
  }

  #publish(): void {
    const { membership, settings } = this.#host
    const { address } = this.#hub
    const host = address && WILDCARDS.includes(address.host) ? this.#host.ownAddress() : address?.host
    const now = { advertised: settings.advertise, listening: address && host ? { host, port: address.port } : null }
    const before = membership.roster.addresses(membership.key)
    const text = ({ advertised, listening }: typeof now): string =>
      [...advertised, ...(listening ? [listening] : [])].map(formatAddress).join()
    if (address && (!before || text(before) !== text(now)))
      membership.issue({ type: 'addresses', serial: (before?.serial ?? 0) + 1, ...now })
  }
}
