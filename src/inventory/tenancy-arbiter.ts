// The master's side of allowing one agent per key. The tenant is the run of the agent that may start the key's jobs; a
// rival is another run that bids for them. docs/protocol.md has the rules.
import { limits } from '../base/limits.ts'
import { shortNames } from '../fleet/keys.ts'
import type { Presence } from '../fleet/presence.ts'
import type { AgentContext } from '../net/agent-context.ts'
import type { Router } from '../net/hub/router.ts'
import type { Attachment } from '../protocol/messages.ts'
import type { Key } from '../protocol/names.ts'
import type { Envelope } from '../protocol/statements.ts'
import type { Bid, Tenancy, Tenant } from '../protocol/tenancy.ts'

type Services = Pick<AgentContext, 'boot' | 'clock' | 'journal' | 'log' | 'membership' | 'startedMs' | 'tables'>

type Answer = Omit<Tenancy, 'mark' | 'voidMs'>

interface TenantState extends Tenant {
  /** When this tenant took over, or 0 if that was before this master started. */
  sinceMs: number
  /** The write of the tenant's record, while it is under way. */
  writing: Promise<void> | null
  /** An agent that does not bid, as those of an earlier release do not, has since linked with the key. */
  unbidden: boolean
  remindedMs?: number
  /** How far this master's wall clock was behind what the tenant expected, at its first bid since this start. */
  setBackMs?: number
}

type Term = Pick<TenantState, 'doubted' | 'isCopy' | 'sinceMs' | 'setBackMs'>

interface Rival {
  bid: Bid
  address: string
  heardMs: number
  /** The tenant has answered since this rival first bid, so both are alive. */
  isClone: boolean
  /** Cancels the rival's takeover. Null unless the tenant is being asked whether it is still there. */
  callOff: (() => void) | null
}

export const FORGOTTEN = 'the minion lost power, or was rolled back or copied, and cannot account for it'

/** A rival bids at every heartbeat, so one that has not for this long is gone. */
const RIVAL_MEMORY_MS = 30_000
/** How many of a tenant's earlier runs are stored: enough to recognise a late bid from one of them. */
const RUNS_KEPT = 2

function hostOf(address: string): string {
  return address.replace(/:\d+$/, '')
}

export class TenancyArbiter {
  /** The open jobs that have been sent to the key, or only those that had been before this master started. */
  sentTo: (key: Key, beforeStart?: boolean) => string[] = () => []
  readonly #host: Services
  readonly #router: Router
  readonly #presence: Presence
  readonly #settled: (key: Key) => void
  readonly #tenants = new Map<Key, TenantState>()
  readonly #rivals = new Map<Key, Rival>()
  /** The keys whose earlier tenant may still trust its reading of this master's clock. */
  readonly #takenOver = new Map<Key, TenantState>()

  /** `settled` hears of each key that can be sent jobs again. */
  constructor(host: Services, router: Router, presence: Presence, settled: (key: Key) => void) {
    this.#settled = settled
    this.#host = host
    this.#router = router
    this.#presence = presence
  }

  async load(): Promise<void> {
    for (const [key, tenant] of await this.#host.tables.tenants.all())
      this.#tenants.set(key, { ...tenant, sinceMs: 0, writing: null, unbidden: false })
  }

  forget(key: Key): void {
    const { journal, tables } = this.#host
    this.#dropRival(key)
    this.#takenOver.delete(key)
    if (this.#tenants.delete(key)) journal.writeEventually([tables.tenants.delete(key)])
  }

  /** For a linked key: false while its tenant is undecided, since a job that is sent then would be doubted. */
  isSettled(key: Key): boolean {
    const tenant = this.#tenants.get(key)
    if (!tenant || tenant.unbidden) return true
    const rival = this.#rivals.get(key)
    if (tenant.writing || (rival?.callOff && !rival.isClone)) return false
    return this.#presence.links(key).some(({ boot }) => boot === tenant.boot)
  }

  /** A bid can come before the news of its link, and so without its address. */
  linked({ key, boot, address }: Attachment): void {
    const tenant = this.#tenants.get(key)
    if (tenant?.boot === boot) tenant.address = address
  }

  /** Asks a linked, unsettled key to bid again: its agent may not have heard that another took over. */
  remind(key: Key): void {
    const tenant = this.#tenants.get(key)
    const nowMs = this.#host.clock.now()
    if (!tenant || nowMs - (tenant.remindedMs ?? Number.NEGATIVE_INFINITY) < limits.resendMs) return
    tenant.remindedMs = nowMs
    this.#wantBids(key)
  }

  /** Takes a bid that came in at `node`. `answer` is called once the minion can rely on the decision. */
  hear(key: Key, bid: Bid | undefined, node: Key, answer: (tenancy: Answer) => void): void {
    const wasSettled = this.isSettled(key)
    const address = this.#presence.links(key).find((link) => link.node === node && link.boot === bid?.boot)?.address
    const before = this.#tenants.get(key)
    if (before) before.unbidden = !bid
    if (bid) this.#judge(key, bid, address ?? null)
    if (bid) this.#weighClock(key, bid)
    const { writing = null } = this.#tenants.get(key) ?? {}
    if (writing && !this.#host.journal.failure) void writing.then(() => answer(this.#tenancy(key, bid)))
    else answer(this.#tenancy(key, bid))
    if (!wasSettled && this.isSettled(key)) this.#settled(key)
  }

  /** What an envelope for these keys must say, so that no earlier tenant runs it. */
  fence(keys: Key[]): Pick<Envelope, 'atMs' | 'tenants'> {
    const atMs = this.#host.clock.now()
    for (const [key, { sinceMs }] of this.#takenOver)
      if (atMs - sinceMs > 2 * limits.clockMaxAgeMs) this.#takenOver.delete(key)
    const tenants = (this.#takenOver.size > 0 ? keys : []).flatMap((key): [string, string][] => {
      const tenant = this.#takenOver.get(key)
      return tenant ? [[shortNames([key]), tenant.run]] : []
    })
    return tenants.length > 0 ? { atMs, tenants } : { atMs }
  }

  /** Only the tenant is believed when it says that a job did not run, or did not end: another run cannot know. */
  isTenant(key: Key, run: string | undefined): boolean {
    return run === this.#tenants.get(key)?.run
  }

  /** Of two agents with the key, the link of the one that gets its jobs. */
  linkOf(key: Key) {
    const links = this.#presence.links(key)
    return links.findLast(({ boot }) => boot === this.#tenants.get(key)?.boot) ?? links.at(-1)
  }

  isCopy(key: Key): boolean {
    return this.#tenants.get(key)?.isCopy ?? false
  }

  isDoubted(key: Key, jid: string): boolean {
    return this.#tenants.get(key)?.doubted.includes(jid) ?? false
  }

  /** The addresses of the tenant and of another live agent with its key. */
  clones(key: Key): [tenant: string, rival: string] | undefined {
    const rival = this.#rivalOf(key)
    return rival?.isClone ? [this.#addressOf(key), rival.address] : undefined
  }

  #judge(key: Key, bid: Bid, address: string | null): void {
    const tenant = this.#tenants.get(key)
    if (!tenant) this.#admit(key, bid, address, { doubted: [], isCopy: false, sinceMs: 0 })
    else if (tenant.run === bid.run) this.#confirm(key, tenant, address)
    else if (bid.before.includes(tenant.run)) {
      const open = tenant.doubted.length > 0 ? this.sentTo(key) : []
      const doubted = tenant.doubted.filter((jid) => open.includes(jid))
      this.#admit(key, bid, address, { ...tenant, doubted })
    } else if (address === null) {
      // No link is known for this bid: it is a replay, or has overtaken the news of its link.
      this.#host.clock.after(limits.resendMs, () => this.#wantBids(key))
    } else if (!tenant.before.includes(bid.run)) this.#contest(key, bid, address)
  }

  /**
   * Across this master's restart a minion can tell lost time only by the wall clock, so one that was set back may hide
   * a snapshot. No agent starts a job before this boot has answered it, so later jobs are safe if this bid is the first.
   */
  #weighClock(key: Key, bid: Bid): void {
    const { boot, clock, log, membership } = this.#host
    const tenant = this.#tenants.get(key)
    if (tenant?.run !== bid.run) return
    const setBackMs = bid.expected && bid.expected.boot !== boot ? bid.expected.wallMs - clock.wall() : 0
    const firstMs = tenant.setBackMs
    tenant.setBackMs ??= setBackMs
    const isFirst = firstMs === undefined
    const isRepeated = !isFirst && Math.abs(setBackMs - firstMs) <= limits.lostTimeMaxMs
    if (setBackMs <= limits.lostTimeMaxMs || isRepeated) return
    const doubted = [...new Set([...tenant.doubted, ...this.sentTo(key, isFirst)])]
    if (isFirst && doubted.length === tenant.doubted.length) return
    log.warn(
      { id: membership.idOf(key), doubted: doubted.length },
      "this master's clock was set back, so a minion cannot tell whether it came from a snapshot",
    )
    const sinceMs = isFirst ? tenant.sinceMs : clock.now()
    void this.#admit(key, bid, tenant.address, { ...tenant, doubted, sinceMs, setBackMs })
  }

  #confirm(key: Key, tenant: TenantState, address: string | null): void {
    if (address === null) return
    tenant.address = address
    const rival = this.#rivals.get(key)
    if (!rival?.callOff) return
    rival.callOff()
    rival.callOff = null
    if (rival.isClone) return
    rival.isClone = true
    const { log, membership } = this.#host
    log.error({ id: membership.idOf(key), address: rival.address }, 'a clone gets no jobs: two agents run on one key')
    this.#wantBids(key)
  }

  /** A bidder that cannot account for the tenant takes over, unless the tenant shows that it is still there. */
  #contest(key: Key, bid: Bid, address: string): void {
    const { clock, startedMs } = this.#host
    const known = this.#rivalOf(key)
    const rival: Rival = { isClone: false, callOff: null, ...known, bid, address, heardMs: clock.now() }
    this.#rivals.set(key, rival)
    const tenant = this.#tenants.get(key)
    const isLinked = this.#presence.links(key).some(({ boot }) => boot === tenant?.boot && boot !== bid.boot)
    if (rival.callOff || (rival.isClone && isLinked)) return
    // Just after this master's start, the tenant may only be slower to link again than its copy.
    const doubtMs = rival.isClone
      ? limits.doubtMs
      : this.#isCopy(key, rival)
        ? startedMs + limits.doubtMs - clock.now()
        : 0
    rival.callOff = clock.after(Math.max(limits.takeOverMs, doubtMs), () => this.#takeOver(key))
    this.#wantBids(key)
  }

  #isCopy(key: Key, { bid, isClone, address }: Rival): boolean {
    return bid.copied || isClone || hostOf(this.#tenants.get(key)?.address ?? address) !== hostOf(address)
  }

  #takeOver(key: Key): void {
    const { clock, log, membership } = this.#host
    const rival = this.#rivals.get(key)
    if (!rival) return
    this.#rivals.delete(key)
    const doubted = this.sentTo(key)
    log.warn(
      { id: membership.idOf(key), address: rival.address, doubted: doubted.length },
      'a minion is back that lost power, or was rolled back or copied',
    )
    const isCopy = this.#isCopy(key, rival)
    void this.#admit(key, rival.bid, rival.address, { doubted, isCopy, sinceMs: clock.now() }).then(() =>
      this.#wantBids(key),
    )
  }

  #admit(key: Key, bid: Bid, address: string | null, { doubted, isCopy, sinceMs, setBackMs }: Term): Promise<void> {
    const { journal, tables } = this.#host
    const tenant = { run: bid.run, before: bid.before.slice(0, RUNS_KEPT), boot: bid.boot, doubted, isCopy, address }
    const writing = journal.syncEventually([tables.tenants.put(key, tenant)]).then(() => {
      held.writing = null
      // Deferred past the answers that wait for this write, so that a minion gets its answer before any job.
      this.#host.clock.after(0, () => this.#settled(key))
    })
    const held: TenantState = { ...tenant, sinceMs, setBackMs, writing, unbidden: false }
    this.#tenants.set(key, held)
    if (sinceMs !== 0) this.#takenOver.set(key, held)
    this.#confirm(key, held, address)
    return writing
  }

  #tenancy(key: Key, bid: Bid | undefined): Answer {
    const tenant = this.#tenants.get(key)
    const isTenant = tenant !== undefined && tenant.run === bid?.run
    const [own, other] = this.clones(key) ?? []
    return {
      run: bid && tenant && !tenant.writing ? tenant.run : null,
      sinceMs: tenant?.sinceMs ?? 0,
      doubted: tenant?.doubted ?? [],
      rival: (isTenant ? other : own) ?? null,
      wallMs: this.#host.clock.wall(),
    }
  }

  #addressOf(key: Key): string {
    const tenant = this.#tenants.get(key)
    const link = this.#presence.links(key).find(({ boot }) => boot === tenant?.boot)
    return tenant?.address ?? link?.address ?? 'an unknown address'
  }

  #rivalOf(key: Key): Rival | undefined {
    const rival = this.#rivals.get(key)
    if (rival && !rival.callOff && this.#host.clock.now() - rival.heardMs > RIVAL_MEMORY_MS) this.#rivals.delete(key)
    return this.#rivals.get(key)
  }

  #dropRival(key: Key): void {
    this.#rivals.get(key)?.callOff?.()
    this.#rivals.delete(key)
  }

  #wantBids(key: Key): void {
    const payload = { type: 'bid-wanted', master: this.#host.membership.key } as const
    for (const { node } of this.#presence.links(key)) this.#router.send(node, payload, [key])
  }
}
