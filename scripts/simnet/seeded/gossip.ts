import type { Gossip } from '../../../src/net/world.ts'
import type { Port, VirtualNetwork } from './network.ts'

interface Reader {
  sites: string[]
  seen: Set<Uint8Array>
  receiver(site: string, data: Uint8Array): boolean
}

const TRICKS = ['gossip lost', 'gossip delayed', 'gossip duplicated'] as const

/** Floods each publication along the admitted wires, to the nodes that follow its site. */
export class VirtualGossip {
  readonly #network: VirtualNetwork
  readonly #readers = new Map<Port, Reader>()
  readonly #faultRate: number

  constructor(network: VirtualNetwork) {
    this.#network = network
    this.#faultRate = network.stage.dice.pick([0, 0.1, 0.5])
  }

  join(port: Port, published: (data: Uint8Array) => void): Gossip {
    const reader: Reader = { sites: [], seen: new Set(), receiver: () => false }
    this.#readers.set(port, reader)
    return {
      follow: (sites) => {
        reader.sites = sites
      },
      receive: (receiver) => {
        reader.receiver = receiver
      },
      publish: (site, data) => {
        published(data)
        reader.seen.add(data)
        this.#flood(port, site, data)
      },
    }
  }

  #flood(from: Port, site: string, data: Uint8Array): void {
    const { dice, tally, say, stormy, timeline } = this.#network.stage
    for (const { admitted, other } of from.wires) {
      const to = other.port
      const reader = this.#readers.get(to)
      if ((admitted !== null && admitted !== site) || other.admitted !== null) continue
      if (!reader?.sites.includes(site) || reader.seen.has(data)) continue
      const trick = stormy && dice.chance(this.#faultRate) ? dice.pick(TRICKS) : null
      if (trick) {
        tally.count(trick)
        say?.(from.id, `! ${trick}, to ${to.id}`)
      }
      if (trick === 'gossip lost') continue
      const delayMs = trick === 'gossip delayed' ? dice.spanMs(10, 20_000) : this.#network.latencyMs(from, to)
      to.life.after(delayMs, () => {
        const passable = !other.closed && !other.deaf && !this.#network.isCut(from.id, to.id)
        if (passable && !reader.seen.has(data)) this.#arrive(to, site, data)
      })
      if (trick !== 'gossip duplicated') continue
      // As when the receiver has restarted, or has forgotten that it saw it.
      timeline.after(dice.spanMs(10, 60_000), () => {
        const port = to.successor()
        port?.life.after(0, () => this.#arrive(port, site, data))
      })
    }
  }

  #arrive(port: Port, site: string, data: Uint8Array): void {
    const reader = this.#readers.get(port)
    if (!reader?.sites.includes(site)) return
    this.#network.stage.say?.(port.id, `< gossip for site ${site}`)
    reader.seen.add(data)
    if (reader.receiver(site, data)) this.#flood(port, site, data)
  }
}
