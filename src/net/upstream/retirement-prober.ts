import type { Address } from '../../base/address.ts'
import { formatAddress } from '../../base/address.ts'
import { backoffMs } from '../../base/backoff.ts'
import { Alarm } from '../../base/clock.ts'
import { limits } from '../../base/limits.ts'
import { isFleetMaster } from '../../fleet/authority.ts'
import type { Grant } from '../../protocol/records.ts'
import type { AgentContext } from '../agent-context.ts'
import type { ClientHandshake } from '../links/client-handshake.ts'
import type { Link } from '../links/link.ts'
import type { Channel } from './channel.ts'

type Services = Pick<AgentContext, 'clock' | 'links' | 'membership' | 'random' | 'settings'>

const FIRST_LOOK_MS = 4000

/**
 * A master that is cut off from the others may have been retired, and not know it. So while a minion cannot reach some
 * master of the fleet, it dials its other addresses for a welcome, which brings any such revocation.
 */
export class RetirementProber {
  readonly #host: Services
  readonly #handshake: ClientHandshake
  readonly #channel: Channel
  readonly #parent: () => Link | undefined
  readonly #alarm: Alarm
  /** By address. */
  readonly #looks = new Map<string, { count: number; nextMs: number }>()

  constructor(host: Services, handshake: ClientHandshake, channel: Channel, parent: () => Link | undefined) {
    this.#host = host
    this.#handshake = handshake
    this.#channel = channel
    this.#parent = parent
    this.#alarm = new Alarm(host.clock, () => this.#review())
    channel.onReach(() => this.#review())
    host.membership.onChange(() => this.#review())
  }

  #missing(): Grant[] {
    const reach = this.#channel.reach()
    if (reach.size === 0) return []
    return this.#host.membership.roster.masters().filter((master) => isFleetMaster(master) && !reach.has(master.key))
  }

  #review(): void {
    const { membership, settings, clock, links } = this.#host
    const missing = links.closed ? [] : this.#missing()
    if (missing.length === 0) {
      this.#looks.clear()
      return
    }
    const ofMasters = missing.flatMap(({ key }) => membership.roster.dialAddresses(key))
    for (const address of [...ofMasters, ...(settings.join.length > 1 ? settings.join : [])]) {
      const look = this.#looks.get(formatAddress(address)) ?? { count: 0, nextMs: this.#after(FIRST_LOOK_MS) }
      this.#looks.set(formatAddress(address), look)
      if (look.nextMs <= clock.now()) void this.#look(address, look)
      this.#alarm.at(look.nextMs)
    }
  }

  async #look(address: Address, look: { count: number; nextMs: number }): Promise<void> {
    look.nextMs = Number.POSITIVE_INFINITY
    const attempt = await this.#handshake.attempt({
      address,
      purpose: 'probe',
      welcomed: (link) => link.close('moved', 'was only for news of the masters'),
      waiting: () => false,
      existing: (key) =>
        key === this.#parent()?.remote || this.#channel.reach().has(key) ? this.#parent() : undefined,
    })
    // A handshake costs the other end, which a whole site may be asking. A dial that fails costs it nothing.
    const maxMs = 'link' in attempt ? limits.lookoutMaxMs : limits.doubtMs
    look.nextMs = this.#after(backoffMs(FIRST_LOOK_MS, look.count++, maxMs))
    this.#alarm.at(look.nextMs)
  }

  #after(ms: number): number {
    const [share = 0] = this.#host.random(1)
    return this.#host.clock.now() + ms * (0.5 + share / 510)
  }
}
