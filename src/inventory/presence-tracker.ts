import { Alarm, sleep } from '../base/clock.ts'
import { limits } from '../base/limits.ts'
import { governs, isFleetMaster, isHub, serves } from '../fleet/authority.ts'
import { type Absence, Presence } from '../fleet/presence.ts'
import type { AgentContext } from '../net/agent-context.ts'
import type { Router } from '../net/hub/router.ts'
import type { LastSeen } from '../protocol/last-seen.ts'
import type { PayloadOf } from '../protocol/messages.ts'
import type { Key } from '../protocol/names.ts'
import type { Grant } from '../protocol/records.ts'
import type { Mark } from '../protocol/tenancy.ts'
import type { BacklogOf, BacklogStatus } from './backlogs.ts'
import { Backlogs } from './backlogs.ts'
import { Explainer, type Outage } from './explainer.ts'
import { TenancyArbiter } from './tenancy-arbiter.ts'

type Services = Pick<
  AgentContext,
  'boot' | 'clock' | 'journal' | 'log' | 'membership' | 'nonce' | 'startedMs' | 'tables'
>

const ASK_AGAIN_MS = 1000
const SAVE_AFTER_MS = 1000

/** Asks each master and relay which minions are linked to it, stores that across restarts, and announces changes. */
export class PresenceTracker implements Whereabouts {
  readonly presence: Presence
  readonly explainer: Explainer
  readonly backlogs: Backlogs
  readonly tenancyArbiter: TenancyArbiter
  /** Called with each node's full census before it is applied, and the node's last mark of this master. */
  onCounted: ((node: Key, mark: Mark | undefined) => void) | undefined
  /** The masters and relays that have gone out of reach since this master started. */
  readonly outages = new Map<Key, Outage>()
  /** By minion: how far its wall clock is ahead of this master's. */
  readonly skewsMs = new Map<Key, number>()
  readonly #host: Services
  readonly #router: Router
  readonly #listeners: ((keys: ReadonlySet<Key>) => void)[] = []
  readonly #askAgain: Alarm
  readonly #save: Alarm
  readonly #unsaved = new Set<Key>()
  /** By minion whose grant has yet to come here: the node that reported it as linked. */
  readonly #premature = new Map<Key, Key>()
  #paths = new Map<Key, Key[]>()

  constructor(host: Services, router: Router) {
    this.#host = host
    this.#router = router
    this.presence = new Presence(host.nonce)
    this.backlogs = new Backlogs(host, router)
    this.tenancyArbiter = new TenancyArbiter(host, router, this.presence, (key) => this.#tell(new Set([key])))
    this.explainer = new Explainer(host, router, this.presence, this.outages, this.tenancyArbiter)
    this.#askAgain = new Alarm(host.clock, () => this.#ask())
    this.#save = new Alarm(host.clock, () => this.save())
    router.onRoutes(() => this.#routed())
    router.on('presence', (payload, { node }) => this.#heard(node, payload))
    host.membership.onChange((added) => {
      for (const { record } of added)
        if (record.type === 'grant' || record.type === 'revocation') this.#enrol(record.key)
    })
  }

  async load(): Promise<void> {
    const { tables, membership, clock, startedMs } = this.#host
    await this.tenancyArbiter.load()
    for (const [key, { node, address, version, ended }] of await tables.lastSeen.all()) {
      if (!membership.grant(key)) continue
      const sinceMs = ended ? Math.min(startedMs, clock.now() - (clock.wall() - ended.atMs)) : startedMs
      const doubtUntilMs = ended ? sinceMs : clock.now() + limits.doubtMs
      const heardMs = ended && ended.unheardMs !== null ? sinceMs - (ended.unheardMs ?? 0) : null
      this.presence.remember(key, { sinceMs, heardMs, doubtUntilMs, node, how: ended?.how ?? null, address, version })
    }
    if (membership.fleet) for (const { key } of membership.roster.members()) this.#enrol(key)
  }

  /** Hears of the minions that came, went, or may have missed a message. */
  onMoved(listener: (keys: ReadonlySet<Key>) => void): void {
    this.#listeners.push(listener)
  }

  absence(key: Key): Absence | undefined {
    if (this.presence.links(key).length > 0) return undefined
    return this.presence.absence(key) ?? neverLinked(this.#host.startedMs)
  }

  /** As `absence`, but a minion counts only once it is settled which agent runs the jobs of its key. */
  unavailability(key: Key): Absence | undefined {
    const link = this.presence.links(key).at(-1)
    if (!link || this.tenancyArbiter.isSettled(key)) return this.absence(key)
    if (this.#host.clock.now() - link.sinceMs > limits.resendMs) this.tenancyArbiter.remind(key)
    return { ...neverLinked(link.sinceMs), doubtUntilMs: link.sinceMs + limits.doubtMs }
  }

  explain(key: Key): string {
    return this.explainer.explain(key)
  }

  backlog(key: Key, sinceMs: number, timeoutMs: number): BacklogStatus {
    const link = this.presence.links(key).at(-1)
    return link ? this.backlogs.of(link.node, sinceMs, timeoutMs) : 'read'
  }

  /** Whether the minion is down, and every node that it could be linked to is in reach to say so. */
  isSurelyDown({ key, site }: Grant): boolean {
    const absence = this.absence(key)
    if (!absence || absence.doubtUntilMs > this.#host.clock.now()) return false
    const last = absence.node && this.#host.membership.grant(absence.node)
    return [...this.explainer.hubsOf(site), ...(last ? [last] : [])].every((hub) => this.#router.routes.has(hub.key))
  }

  /** How many minions are out of reach through no fault of their own, and expected back any moment. */
  inDoubt(): number {
    const nowMs = this.#host.clock.now()
    return [...this.presence.absences()].filter(([, { doubtUntilMs }]) => doubtUntilMs > nowMs).length
  }

  /**
   * Waits until no minion is in doubt, so that none is called down for a restart of its relay or master.
   * A relay that keeps crashing would keep them in doubt, so it waits on only while their number falls.
   */
  async settled(signal: AbortSignal): Promise<void> {
    const { clock } = this.#host
    const lastMs = clock.now() + limits.doubtMaxMs
    let fewest = Number.POSITIVE_INFINITY
    let endMs = 0
    for (let count = this.inDoubt(); count > 0 && !signal.aborted; count = this.inDoubt()) {
      if (count < fewest) endMs = Math.min(lastMs, clock.now() + 2 * limits.doubtMs)
      if (clock.now() >= endMs) return
      fewest = Math.min(fewest, count)
      await sleep(clock, 250)
    }
  }

  save(): void {
    const { tables, journal } = this.#host
    journal.writeBestEffort(
      [...this.#unsaved].map((key) => {
        const lastSeen = this.#lastSeen(key)
        return lastSeen ? tables.lastSeen.put(key, lastSeen) : tables.lastSeen.delete(key)
      }),
    )
    this.#unsaved.clear()
  }

  #lastSeen(key: Key): LastSeen | undefined {
    const { clock } = this.#host
    const link = this.presence.links(key).at(-1)
    if (link) return { node: link.node, address: link.address, version: link.version, ended: null }
    const absence = this.presence.absence(key)
    if (!absence?.node) return undefined
    const atMs = Math.max(0, Math.round(clock.wall() - (clock.now() - absence.sinceMs)))
    const unheardMs = absence.heardMs === null ? null : Math.max(0, Math.round(absence.sinceMs - absence.heardMs))
    const ended = absence.doubtUntilMs > clock.now() ? null : { atMs, how: absence.how, unheardMs }
    return { node: absence.node, address: absence.address ?? '', version: absence.version ?? '', ended }
  }

  #enrol(key: Key): void {
    const { membership, clock } = this.#host
    const grant = membership.grant(key)
    if (!grant) {
      this.presence.forget(key)
      this.tenancyArbiter.forget(key)
      this.skewsMs.delete(key)
      this.#note([key])
    } else if (grant.roles.includes('minion') && governs(membership.self, grant.site)) {
      this.presence.remember(key, neverLinked(clock.now()))
    }
    const node = this.#premature.get(key)
    if (node === undefined) return
    this.#premature.delete(key)
    this.presence.recount(node)
    this.#askAgain.after(0)
  }

  #routed(): void {
    const { membership, clock } = this.#host
    const { routes } = this.#router
    for (const [key, path] of this.#paths) {
      if (routes.has(key)) continue
      const wallMs = clock.wall() - this.#unheardMs(path)
      this.outages.set(key, { sinceMs: clock.now(), wallMs, parent: path.at(-2) ?? null })
    }
    for (const key of this.outages.keys()) if (routes.has(key) || !membership.grant(key)) this.outages.delete(key)
    this.#paths = new Map([...routes].map(([key, { path }]) => [key, path]))

    // A minion of this master's may be linked to a node of its site, or to any master of the fleet.
    const concerns = (key: Key): boolean => {
      const grant = membership.grant(key)
      return grant !== undefined && isHub(grant) && (isFleetMaster(grant) || governs(membership.self, grant.site))
    }
    const epochs = new Map([...routes].flatMap(([key, { epoch }]) => (concerns(key) ? [[key, epoch] as const] : [])))
    const heardMsOf = (key: Key): number =>
      clock.now() - (clock.wall() - (this.outages.get(key)?.wallMs ?? clock.wall()))
    this.#moved(this.presence.routed(epochs, clock.now(), heardMsOf))
    this.#ask()
  }

  /** For a path that has just broken: how long its failed link had been silent. */
  #unheardMs(path: Key[]): number {
    const { routes, topology } = this.#router
    const at = path.findIndex((node) => !routes.has(node))
    return topology.advert(path[at - 1] ?? '')?.silent?.find(([peer]) => peer === path[at])?.[1] ?? 0
  }

  #ask(): void {
    const awaited = this.presence.awaited()
    for (const [node, id] of awaited) this.#router.send(node, { type: 'census', id })
    if (awaited.length > 0) this.#askAgain.after(ASK_AGAIN_MS)
  }

  #heard(node: Key, payload: PayloadOf<'presence'>): void {
    const { membership, clock } = this.#host
    const host = membership.grant(node)
    if (payload.serial === 0) this.onCounted?.(node, payload.mark)
    // A relay speaks only of its own site's minions.
    const plausible = ({ key }: { key: Key }): boolean => {
      const grant = membership.grant(key)
      if (!grant && this.#premature.size < limits.linksMax) this.#premature.set(key, node)
      return host !== undefined && grant !== undefined && (key === node || serves(host, grant.site))
    }
    const attached = payload.attached.filter(plausible)
    for (const attachment of attached) this.tenancyArbiter.linked(attachment)
    const departed = payload.departed.filter(plausible)
    this.#moved(this.presence.heard(node, { ...payload, attached, departed }, clock.now()))
    this.#askAgain.after(ASK_AGAIN_MS)
  }

  #moved(keys: Key[]): void {
    this.explainer.refresh()
    if (keys.length === 0) return
    this.#note(keys)
    this.#tell(new Set(keys))
  }

  #tell(keys: ReadonlySet<Key>): void {
    for (const listener of this.#listeners) listener(keys)
  }

  #note(keys: Key[]): void {
    for (const key of keys) this.#unsaved.add(key)
    this.#save.after(SAVE_AFTER_MS)
  }
}

function neverLinked(sinceMs: number): Absence {
  return { sinceMs, heardMs: null, doubtUntilMs: sinceMs, node: null, how: null, address: null, version: null }
}

/** What a dispatch needs to know of presence. */
export interface Whereabouts {
  /** Undefined while the minion is up. */
  absence(key: Key): { sinceMs: number; doubtUntilMs: number } | undefined
  /** Why the minion has not been heard. */
  explain(key: Key): string
  backlog: BacklogOf
}
