import { groupBy } from '../base/batches.ts'
import { formatAgo, formatDuration, formatTime } from '../base/duration.ts'
import { limits } from '../base/limits.ts'
import { plural } from '../base/plural.ts'
import { describeNode, isFleetMaster, isHub } from '../fleet/authority.ts'
import type { Presence } from '../fleet/presence.ts'
import type { AgentContext } from '../net/agent-context.ts'
import type { Router } from '../net/hub/router.ts'
import type { Key } from '../protocol/names.ts'
import type { Grant } from '../protocol/records.ts'
import type { TenancyArbiter } from './tenancy-arbiter.ts'

type Services = Pick<AgentContext, 'clock' | 'membership' | 'startedMs'>

export interface Outage {
  sinceMs: number
  /** When the node was last heard, on the wall clock. For a silent link that is well before `sinceMs`. */
  wallMs: number
  /** The node before it on its last route. */
  parent: Key | null
}

/** Two links with different boot ids that both last this long are not one agent and its restart. */
const CLONE_AFTER_MS = 20_000

/** Says in words why a minion is not heard. One cause always gives the same words, so such minions share a line. */
export class Explainer {
  readonly #host: Services
  readonly #router: Router
  readonly #presence: Presence
  readonly #outages: Map<Key, Outage>
  readonly #tenancyArbiter: TenancyArbiter
  readonly #texts = new Map<Key, string>()
  #hubs: Map<string, Grant[]> | undefined

  constructor(
    host: Services,
    router: Router,
    presence: Presence,
    outages: Map<Key, Outage>,
    tenancyArbiter: TenancyArbiter,
  ) {
    this.#host = host
    this.#router = router
    this.#presence = presence
    this.#outages = outages
    this.#tenancyArbiter = tenancyArbiter
    host.membership.onChange(() => {
      this.#hubs = undefined
      this.refresh()
    })
  }

  refresh(): void {
    this.#texts.clear()
  }

  explain(key: Key): string {
    const { clock, membership, startedMs } = this.#host
    const link = this.#presence.links(key).at(-1)
    if (link && !this.#tenancyArbiter.isSettled(key))
      return 'it has linked, but has yet to show that it is the only agent with its key'
    if (link) return this.#unanswered(link.node)
    const absence = this.#presence.absence(key)
    if (!absence?.node) return 'this master has never seen it linked'
    if (absence.how) {
      const heardMs = absence.heardMs ?? absence.sinceMs
      const how = heardMs < absence.sinceMs ? `${absence.how}; last heard` : absence.how
      return `link to ${this.name(absence.node)} ${how} ${formatAgo(clock.now() - heardMs, clock.wall())}`
    }
    if (absence.node === membership.key) {
      return `it has not linked again since this master started, at ${formatTime(this.#wallAt(startedMs), clock.wall())}`
    }
    if (this.#router.routes.has(absence.node))
      return `it has not linked again since ${this.name(absence.node)} came back`
    const text = this.#texts.get(absence.node) ?? this.#outageOf(absence.node)
    this.#texts.set(absence.node, text)
    return text
  }

  name(node: Key): string {
    const { membership } = this.#host
    const grant = membership.grant(node) ?? membership.roster.revocation(node)
    return grant ? describeNode(grant) : 'an unknown node'
  }

  /** "unreachable since ...", of a master or relay. */
  unreachable(nodes: Key[]): string {
    const { clock, startedMs } = this.#host
    const times = nodes.flatMap((node) => this.#outages.get(node)?.wallMs ?? [])
    if (times.length > 0) return `unreachable since ${formatTime(Math.max(...times), clock.wall())}`
    return `unreachable since this master started, at ${formatTime(this.#wallAt(startedMs), clock.wall())}`
  }

  /** The relays and site masters of a site. */
  hubsOf(site: string): Grant[] {
    const members = this.#host.membership.roster.members()
    this.#hubs ??= groupBy(
      [...members].filter((grant) => isHub(grant) && !isFleetMaster(grant)),
      (grant) => grant.site,
    )
    return this.#hubs.get(site) ?? []
  }

  /** Names both agents, if two run on this key. */
  clone(key: Key): string | undefined {
    const id = this.#host.membership.idOf(key)
    const [tenant, rival] = this.#tenancyArbiter.clones(key) ?? []
    if (rival) return `${id} is a clone: agents at ${tenant} and ${rival} run on one key, and only the first gets jobs`
    const links = this.#presence.links(key)
    const newest = links.at(-1)
    if (!newest) return undefined
    const twin = links.find(({ boot }) => boot !== newest.boot)
    const lasting = this.#host.clock.now() - newest.sinceMs > CLONE_AFTER_MS
    const other = newest.clone ?? (lasting ? twin?.address : undefined)
    return other && `${id} is a clone: agents at ${newest.address} and ${other} run on one key`
  }

  skew(skewMs: number): string {
    if (Math.abs(skewMs) < 2000) return "within 2s of this master's"
    return `${formatDuration(Math.abs(skewMs))} ${skewMs > 0 ? 'ahead of' : 'behind'} this master's, which does not affect jobs`
  }

  /** A relay's news of a minion is only as fresh as this master's route to that relay, so that may be the fault. */
  #unanswered(node: Key): string {
    const open = `its link to ${this.name(node)} is open, but it does not answer`
    if (node === this.#host.membership.key) return `${open}; it may be frozen, or the link dead`
    const [, first = node] = this.#router.routes.get(node)?.path ?? []
    if ((this.#router.peers.get(first)?.silentMs ?? 0) > limits.heartbeatMs) {
      return `${this.name(first)}, which it is reached through, has gone silent`
    }
    return `${open}; it or ${this.name(node)} may be frozen, or a link on the way dead`
  }

  #outageOf(node: Key): string {
    const grant = this.#host.membership.grant(node)
    const hubs = grant && !isFleetMaster(grant) ? this.hubsOf(grant.site) : []
    const cutOff = hubs.length > 0 && hubs.every(({ key }) => !this.#router.routes.has(key))
    const nodes = cutOff ? hubs.map(({ key }) => key) : [node]
    const behind = [...this.#presence.absences()].filter(
      ([, { node, how }]) => how === null && node !== null && nodes.includes(node),
    )
    const others = behind.length > 1 ? `, with ${plural(behind.length - 1, 'other minion')}` : ''
    const what = `${nodes.map((key) => this.name(key)).join(' and ')} ${grant ? this.unreachable(nodes) : 'was revoked'}${others}`
    return cutOff ? `site ${grant?.site} is cut off: ${what}` : what
  }

  #wallAt(atMs: number): number {
    const { clock } = this.#host
    return clock.wall() - (clock.now() - atMs)
  }
}
