import { Alarm, every } from '../../base/clock.ts'
import { Condition } from '../../base/condition.ts'
import { limits } from '../../base/limits.ts'
import { type MessageOf, Payload, type PayloadOf, readChecked } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { Time } from '../../protocol/statements.ts'
import type { Bid } from '../../protocol/tenancy.ts'
import { encode } from '../../value/codec.ts'
import type { AgentContext } from '../agent-context.ts'
import { Handlers } from '../links/handlers.ts'
import { openDown, sealUp } from '../sealing/payloads.ts'
import { IssuerClocks } from './issuer-clock.ts'

type Services = Pick<AgentContext, 'cipher' | 'clock' | 'keyring' | 'membership' | 'nonce' | 'random' | 'settings'>

/** One route up to the masters: a link, or a call where this agent is a master or relay itself. */
export interface UpstreamRoute {
  name: string
  masters: MessageOf<'masters'>['masters']
  send(message: MessageOf<'up'>): void
}

type Downward = 'offer' | 'ack' | 'answer' | 'grains-wanted' | 'bid-wanted' | 'mine-serial' | 'numbering'

/** A master is not asked for the time again sooner than this. */
const TIME_RETRY_MS = 1000
/** The longer wait for a master that is back in reach, as its whole fleet may be asking. */
const RETURN_RETRY_MS = 4000

/** A host's line to the masters, whatever links it runs over, and its reading of their clocks. */
export class Channel {
  readonly clocks = new IssuerClocks()
  /** Notified when the masters in reach change, or a clock is read. */
  readonly changed: Condition
  /** Gives the bid that a minion sends with each question about the time. */
  bid: ((master: Key) => Bid) | undefined
  readonly #host: Services
  /** Each handler is told the master that sealed the payload, if one did. */
  readonly #handlers = new Handlers<Payload, Key | null>()
  readonly #upstreams: { link?: UpstreamRoute; returns?: UpstreamRoute } = {}
  readonly #reachListeners: (() => void)[] = []
  readonly #clockListeners: ((master: Key, time: Time) => void)[] = []
  /** The masters whose clocks are to be read, each with when it may be asked again. */
  readonly #unread = new Map<Key, number>()
  readonly #askAgain: Alarm
  /** By master: the boot id under which it signed, over the present route, that it predates sealing. */
  readonly #oldBoots = new Map<Key, string>()
  #epochs = new Map<Key, string>()

  constructor(host: Services) {
    this.#host = host
    this.changed = new Condition(host.clock)
    this.#askAgain = new Alarm(host.clock, () => {
      for (const master of this.#unread.keys()) this.askTime(master)
    })
    this.#handlers.on('time', ({ signed }, sealer) => {
      const time = sealer ? host.membership.openSealed('time', signed, sealer) : host.membership.open('time', signed)
      if (time?.to === host.membership.key) this.#clocked(signed.by, time)
    })
    host.membership.onChange(() => {
      if (this.#unread.size > 0) this.#askAgain.after(0)
    })
    // Clocks are reread after a third of `clockMaxAgeMs`, with jitter so that a fleet does not ask all at once.
    const [spread = 0] = host.random(1)
    every(host.clock, (limits.clockMaxAgeMs / 3) * (1 + spread / 512), () => {
      for (const master of this.#epochs.keys()) this.askTime(master)
    })
  }

  on<T extends Downward>(type: T, handler: (payload: PayloadOf<T>) => void): void {
    this.#handlers.on(type, handler)
  }

  onReach(listener: () => void): void {
    this.#reachListeners.push(listener)
  }

  onClock(listener: (master: Key, time: Time) => void): void {
    this.#clockListeners.push(listener)
  }

  /** The masters in reach, each with its route's epoch. `secret` is for what `direct_returns` keeps from relays. */
  reach(secret = false): Map<Key, string> {
    const epochs = this.#routes(secret)
    // A master that predates sealing has dropped what was sealed to it, so finding that out begins a new epoch.
    for (const master of this.#oldBoots.keys()) if (epochs.has(master)) epochs.set(master, `${epochs.get(master)} old`)
    return epochs
  }

  /** The epoch of the route by which the master is asked for the time. */
  epochOf(master: Key): string | undefined {
    return this.#epochs.get(master)
  }

  /** Believed only on the master's own signature over a recent nonce, so that no relay can force plain text. */
  predatesSealing(master: Key): boolean {
    const boot = this.#oldBoots.get(master)
    return boot !== undefined && this.clocks.of(master).bounds(boot, this.#host.clock.now()) !== undefined
  }

  /** Sends a payload to a master, sealed unless that master predates sealing. */
  send(to: Key, payload: Payload, secret = false): void {
    if (this.#hides(secret) && !this.reach(true).has(to)) return
    if (!this.#host.keyring.withMaster(to)) return
    const outer = this.predatesSealing(to) ? payload : { type: 'sealed-up', box: sealUp(this.#host, to, payload) }
    this.#route(secret)?.send({ type: 'up', to, payload: encode(outer) })
  }

  /** Asks until the master answers, or goes out of reach. */
  askTime(master: Key, retryMs = TIME_RETRY_MS): void {
    const { clock } = this.#host
    if (!this.#epochs.has(master)) return void this.#unread.delete(master)
    const dueMs = this.#unread.get(master) ?? Number.NEGATIVE_INFINITY
    if (clock.now() < dueMs) {
      this.#askAgain.at(dueMs)
      return
    }
    const nonce = this.#host.nonce()
    const question = { type: 'time-wanted', nonce, wallMs: clock.wall() } as const
    const box = sealUp(this.#host, master, { ...question, ...(this.bid && { bid: this.bid(master) }) })
    // Without the master's grant there is no key to seal with. The master is asked as soon as its grant comes.
    this.#unread.set(master, clock.now() + (box ? retryMs : 0))
    if (!box) return
    this.clocks.of(master).asked(nonce, clock.now())
    this.#route(false)?.send({ type: 'up', to: master, payload: encode({ ...question, box }) })
    this.#askAgain.after(limits.heartbeatMs)
  }

  /** Opens or changes a route, or with undefined closes it. */
  setRoute(purpose: 'link' | 'returns', route: UpstreamRoute | undefined): void {
    this.#upstreams[purpose] = route
    const before = this.#epochs
    this.#epochs = this.#routes(false)
    for (const [master, epoch] of this.#epochs) {
      if (before.get(master) === epoch) continue
      this.#unread.delete(master)
      this.#oldBoots.delete(master)
      this.askTime(master, this.clocks.of(master).boot === undefined ? TIME_RETRY_MS : RETURN_RETRY_MS)
    }
    for (const listener of this.#reachListeners) listener()
    this.changed.notify()
  }

  receive(payload: Uint8Array): void {
    const read = readChecked(Payload, payload)
    const sealer = read?.type === 'sealed-down' ? read.master : null
    const inner = read?.type === 'sealed-down' ? openDown(this.#host, read) : read
    if (inner) this.#handlers.handle(inner, sealer)
  }

  #clocked(master: Key, time: Time): void {
    if (!this.clocks.of(master).answered(time.nonce, time.boot, time.nowMs, this.#host.clock.now())) return
    this.#unread.delete(master)
    const wasOld = this.#oldBoots.delete(master)
    if (!time.seals) this.#oldBoots.set(master, time.boot)
    if (wasOld === Boolean(time.seals)) for (const listener of this.#reachListeners) listener()
    for (const listener of this.#clockListeners) listener(master, time)
    this.changed.notify()
  }

  #routes(secret: boolean): Map<Key, string> {
    const route = this.#route(secret)
    const masters = (route?.masters ?? []).filter(({ direct }) => direct || !this.#hides(secret))
    return new Map(masters.map(({ key, epoch }) => [key, `${route?.name} ${epoch}`]))
  }

  #hides(secret: boolean): boolean {
    return secret && this.#host.settings.directReturns
  }

  #route(secret: boolean): UpstreamRoute | undefined {
    return (this.#hides(secret) ? this.#upstreams.returns : undefined) ?? this.#upstreams.link
  }
}
