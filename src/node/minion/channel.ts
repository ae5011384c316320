import { Bell } from '../../core/bell.ts'
import { Alarm, every } from '../../core/clock.ts'
import { encode } from '../../core/codec.ts'
import { limits } from '../../core/limits.ts'
import { type MessageOf, Payload, type PayloadOf, readChecked } from '../../core/messages.ts'
import type { Key } from '../../core/names.ts'
import type { Time } from '../../core/statements.ts'
import { IssuerClocks } from '../../jobs/issuer-clock.ts'
import type { Host } from '../host.ts'
import { Handlers } from '../links/handlers.ts'

/** One way up to the masters: a link, or a call where this agent is a master or relay itself. */
export interface Way {
  name: string
  masters: MessageOf<'masters'>['masters']
  send(message: MessageOf<'up'>): void
}

type Downward = 'offer' | 'ack' | 'answer' | 'grains-wanted' | 'mine-serial' | 'numbering'

/** A question about the time is not asked again sooner. */
const TIME_RETRY_MS = 1000
/** Nor one to a master that is back in reach, as its whole fleet may be asking. */
const RETURN_RETRY_MS = 4000

/** A host's line to the masters, whatever links it runs over, and its reading of their clocks. */
export class Channel {
  readonly clocks = new IssuerClocks()
  /** Rings when the masters in reach change, or a clock is read. */
  readonly changed: Bell
  readonly #host: Host
  readonly #handlers = new Handlers<Payload, null>()
  readonly #ways: { link?: Way; returns?: Way } = {}
  readonly #reachListeners: (() => void)[] = []
  readonly #clockListeners: ((master: Key, time: Time) => void)[] = []
  /** The masters whose clocks are to be read, each with when it may be asked again. */
  readonly #unread = new Map<Key, number>()
  readonly #askAgain: Alarm
  #epochs = new Map<Key, string>()

  constructor(host: Host) {
    this.#host = host
    this.changed = new Bell(host.clock)
    this.#askAgain = new Alarm(host.clock, () => {
      for (const master of this.#unread.keys()) this.askTime(master)
    })
    this.#handlers.on('time', ({ signed }) => {
      const time = host.membership.open('time', signed)
      if (time?.to !== host.membership.key) return
      if (!this.clocks.of(signed.by).answered(time.nonce, time.boot, time.nowMs, host.clock.now())) return
      this.#unread.delete(signed.by)
      for (const listener of this.#clockListeners) listener(signed.by, time)
      this.changed.ring()
    })
    // A third of a reading's life, stretched a little so that a fleet does not ask all at once.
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

  /** The masters in reach, each with the epoch of the way there. `secret` is for what `direct_returns` keeps from relays. */
  reach(secret = false): Map<Key, string> {
    const way = this.#way(secret)
    const masters = (way?.masters ?? []).filter(({ direct }) => direct || !this.#hides(secret))
    return new Map(masters.map(({ key, epoch }) => [key, `${way?.name} ${epoch}`]))
  }

  send(to: Key, payload: Payload, secret = false): void {
    if (this.#hides(secret) && !this.reach(true).has(to)) return
    this.#way(secret)?.send({ type: 'up', to, payload: encode(payload) })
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
    this.#unread.set(master, clock.now() + retryMs)
    this.clocks.of(master).asked(nonce, clock.now())
    this.send(master, { type: 'time-wanted', nonce, wallMs: clock.wall() })
    this.#askAgain.after(limits.heartbeatMs)
  }

  /** Opens, changes or with undefined closes a way. */
  setWay(purpose: 'link' | 'returns', way: Way | undefined): void {
    this.#ways[purpose] = way
    const before = this.#epochs
    this.#epochs = this.reach()
    for (const [master, epoch] of this.#epochs) {
      if (before.get(master) === epoch) continue
      this.#unread.delete(master)
      this.askTime(master, this.clocks.of(master).boot === undefined ? TIME_RETRY_MS : RETURN_RETRY_MS)
    }
    for (const listener of this.#reachListeners) listener()
    this.changed.ring()
  }

  receive(payload: Uint8Array): void {
    const read = readChecked(Payload, payload)
    if (read) this.#handlers.handle(read, null)
  }

  #hides(secret: boolean): boolean {
    return secret && this.#host.settings.directReturns
  }

  #way(secret: boolean): Way | undefined {
    return (this.#hides(secret) ? this.#ways.returns : undefined) ?? this.#ways.link
  }
}
