import { limits } from '../../base/limits.ts'
import type { Key } from '../../protocol/names.ts'
import type { Envelope, SiteKey } from '../../protocol/statements.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Channel } from '../upstream/channel.ts'
import { openEnvelope } from './envelopes.ts'

type Services = Pick<AgentContext, 'cipher' | 'keyring' | 'membership' | 'random'>

type Taker = (envelope: Envelope, signer: Key) => void

/** A site key is kept until it is this many steps behind: it opens envelopes still on their way, at a hash a step. */
const STEPS_BEHIND_MAX = 64

/** Opens a minion's sealed envelopes. One whose site key is missing waits while the master is asked for the key. */
export class SealedOffers {
  readonly #host: Services
  readonly #channel: Channel
  readonly #take: Taker
  readonly #siteKeys = new Map<Key, SiteKey>()
  /** By jid. `mark` is the `IssuerClock.mark` from when the envelope came. */
  readonly #waiting = new Map<string, { envelope: Envelope; master: Key; mark: number }>()

  constructor(host: Services, channel: Channel, take: Taker) {
    this.#host = host
    this.#channel = channel
    this.#take = take
    channel.onClock((master, { siteKey }) => {
      const held = this.#siteKeys.get(master)
      const serves = held && held.series === siteKey?.series && siteKey.step - held.step < STEPS_BEHIND_MAX
      if (siteKey && !serves) this.#siteKeys.set(master, siteKey)
      for (const waiting of [...this.#waiting.values()]) if (waiting.master === master) this.#try(waiting)
    })
  }

  add(envelope: Envelope, master: Key): void {
    this.#try({ envelope, master, mark: this.#channel.clocks.of(master).mark() })
  }

  /** An envelope that a fresh key does not open is dropped. Its master resends it, sealed to this minion alone. */
  #try(offer: { envelope: Envelope; master: Key; mark: number }): void {
    const { envelope, master, mark } = offer
    const opened = openEnvelope(this.#host, envelope, master, this.#siteKeys.get(master))
    this.#waiting.delete(envelope.jid)
    if (opened) this.#take(opened, master)
    if (opened || !envelope.sealed?.site || this.#channel.clocks.of(master).sampledSince(mark)) return
    const [oldest] = this.#waiting.keys()
    if (oldest && this.#waiting.size >= limits.sealedOffersMax) this.#waiting.delete(oldest)
    this.#waiting.set(envelope.jid, offer)
    this.#channel.askTime(master)
  }
}
