import type { Address } from '../../base/address.ts'
import { formatAddress } from '../../base/address.ts'
import { backoffMs } from '../../base/backoff.ts'
import { sleep } from '../../base/clock.ts'
import { Condition } from '../../base/condition.ts'
import { formatDuration } from '../../base/duration.ts'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { describeNode } from '../../fleet/authority.ts'
import type { UplinkView } from '../../protocol/control/views.ts'
import type { Verdict } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Attempt, ClientHandshake, Purpose } from './client-handshake.ts'
import type { Link } from './link.ts'

type Services = Pick<AgentContext, 'clock' | 'links' | 'log' | 'membership' | 'random'>

export interface UplinkOptions {
  /** Read at each round of dialling. With no address, the uplink waits for `nudge`. */
  addresses(): Address[]
  purpose: 'link' | 'returns'
  welcomed(link: Link): void
  existing?(key: Key): Link | undefined
  /** Whether the link reaches no master, so that the other addresses are worth a try. */
  stranded?(): boolean
  /** Called when every address has said that asking again is of no use. */
  onFatal?(error: MusterError): void
}

const FIRST_REDIAL_MS = 100
/** A link that ends sooner than this was most likely refused, and is not dialled again at once. */
const STEADY_MS = 1000
const FIRST_PROBE_MS = 2000

/** Keeps one link to one of a list of addresses, for ever. */
export class Uplink {
  link: Link | undefined
  readonly #host: Services
  readonly #handshake: ClientHandshake
  readonly #options: UplinkOptions
  readonly #wakeUp: Condition
  /** By address: what is wrong with it. */
  readonly #problems = new Map<string, string>()
  #linkedTo = ''
  #linkedAtMs = 0
  #next: number

  constructor(host: Services, handshake: ClientHandshake, options: UplinkOptions) {
    this.#host = host
    this.#handshake = handshake
    this.#options = options
    this.#wakeUp = new Condition(host.clock)
    // Minions start at different places, which spreads them over their relays.
    this.#next = Buffer.from(host.random(2)).readUInt16BE()
    void this.#run()
  }

  /** Call when the addresses, or whether the link is stranded, may have changed. */
  nudge(): void {
    this.#wakeUp.notify()
  }

  view(): UplinkView[] {
    const { link } = this
    const peer = link && this.#host.membership.grant(link.remote)
    return this.#options.addresses().map((address) => {
      const text = formatAddress(address)
      if (!peer || text !== this.#linkedTo) {
        return { address: text, linked: false, detail: this.#problems.get(text) ?? (peer ? 'standing by' : 'dialling') }
      }
      const detail = `${describeNode(peer)}, for ${formatDuration(this.#host.clock.now() - this.#linkedAtMs)}`
      return { address: text, linked: true, detail }
    })
  }

  async #run(): Promise<void> {
    const { clock, links } = this.#host
    for (let failures = 0; !links.closed; ) {
      if (this.#options.addresses().length === 0) {
        await this.#wakeUp.wait()
        continue
      }
      await this.#round(this.#options.purpose)
      const linkedAtMs = clock.now()
      await this.#stay()
      if (clock.now() - linkedAtMs >= STEADY_MS) failures = 0
      else await this.#rest(backoffMs(FIRST_REDIAL_MS, failures++, limits.redialMaxMs))
    }
  }

  #rest(ms: number): Promise<void> {
    const [share = 0] = this.#host.random(1)
    return sleep(this.#host.clock, ms * (0.5 + share / 510))
  }

  /** Returns once there is no link. Meanwhile, if the link reaches no master, it looks for one that does. */
  async #stay(): Promise<void> {
    const stranded = (): boolean => this.#options.addresses().length > 1 && this.#options.stranded?.() === true
    for (let patienceMs = FIRST_PROBE_MS; this.link; ) {
      if (!stranded()) {
        patienceMs = FIRST_PROBE_MS
        await this.#wakeUp.wait()
      } else if (!(await this.#wakeUp.until(() => !this.link || !stranded(), patienceMs))) {
        patienceMs = Math.min(limits.doubtMs, patienceMs * 2)
        await this.#round('probe')
      }
    }
  }

  /** Tries each address once, until one gives a link. */
  async #round(purpose: Purpose): Promise<void> {
    const addresses = this.#options.addresses()
    const fatal: string[] = []
    for (let tries = 0; tries < addresses.length && !this.#host.links.closed; tries++) {
      const address = addresses[this.#next++ % addresses.length]
      if (!address || (this.link && formatAddress(address) === this.#linkedTo)) continue
      const attempt = await this.#attempt(address, purpose, addresses.length > 1)
      if ('link' in attempt) return this.#hold(attempt.link, formatAddress(address))
      this.#note(address, attempt.problem)
      if (attempt.fatal) fatal.push(`cannot join ${formatAddress(address)}: ${attempt.problem}`)
    }
    if (fatal[0] && fatal.length === addresses.length) this.#options.onFatal?.(new MusterError('failed', fatal[0]))
  }

  #attempt(address: Address, purpose: Purpose, hasChoice: boolean): Promise<Attempt> {
    const waiting = (verdict: Verdict): boolean => {
      this.#note(address, verdict.text)
      return verdict.state !== 'waiting' || !hasChoice
    }
    const { welcomed, existing } = this.#options
    return this.#handshake.attempt({ address, purpose, waiting, welcomed, existing })
  }

  #hold(link: Link, address: string): void {
    const { clock, log, membership } = this.#host
    this.link = link
    this.#linkedTo = address
    this.#linkedAtMs = clock.now()
    this.#problems.delete(address)
    log.info({ address, peer: membership.idOf(link.remote) }, 'linked')
    link.onEnd(({ how, goodbye }) => {
      const problem = goodbye?.code === 'refused' ? goodbye.text : `the link ${how}`
      if (!this.#host.links.closed) log.warn({ address, problem }, 'lost a link')
      this.#problems.set(address, problem)
      if (this.link === link) this.link = undefined
      this.#wakeUp.notify()
    })
  }

  #note(address: Address, problem: string): void {
    const text = formatAddress(address)
    if (this.#problems.get(text) !== problem && !this.#host.links.closed) {
      this.#host.log.warn({ address: text, problem }, 'cannot join')
    }
    this.#problems.set(text, problem)
  }
}
