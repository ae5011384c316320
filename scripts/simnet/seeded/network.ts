import { limits } from '../../../src/base/limits.ts'
import type { BulkNetwork, Network, Wire } from '../../../src/net/world.ts'
import type { Key } from '../../../src/protocol/names.ts'
import type { Life } from './life.ts'
import { Mischief } from './mischief.ts'
import type { Stage } from './stage.ts'
import { VirtualWire } from './wire.ts'

/** An agent's place on the network, for one life. A host's id is its address. */
export interface Port {
  id: string
  key: Key
  life: Life
  latencyMaxMs: number
  wires: Set<VirtualWire>
  accept?(wire: Wire): void
  admitBulk?: Parameters<BulkNetwork['acceptBulk']>[0]
  /** The port of the agent that runs on this host now. */
  successor(): Port | undefined
}

export class VirtualNetwork {
  readonly stage: Stage
  readonly mischief: Mischief
  /** Whether messages are encoded and checked against their schema. That is slow, so only some histories do it. */
  readonly checksFrames: boolean
  readonly #ports = new Map<string, Port>()
  readonly #cuts = new Set<(a: string, b: string) => boolean>()

  constructor(stage: Stage) {
    this.stage = stage
    this.mischief = new Mischief(stage)
    this.checksFrames = stage.dice.chance(0.05)
  }

  plug(place: Omit<Port, 'wires' | 'successor'>): { port: Port; network: Network } {
    const port: Port = { ...place, wires: new Set(), successor: () => this.#ports.get(place.id) }
    this.#ports.set(port.id, port)
    const network: Network = {
      dial: ({ host }) => this.#dial(port, host),
      listen: async (address, accept) => {
        port.accept = accept
        return address
      },
    }
    return { port, network }
  }

  /** The kernel of a host that still has power closes its connections. */
  unplug(id: string, powerCut: boolean): void {
    for (const wire of this.#ports.get(id)?.wires ?? []) {
      wire.other.deaf ||= powerCut && this.stage.dice.chance(0.5)
      if (powerCut) wire.closed = true
      else wire.close()
    }
    this.#ports.delete(id)
  }

  wires(): VirtualWire[] {
    return [...this.#ports.values()].flatMap(({ wires }) => [...wires])
  }

  latencyMs(from: Port, to: Port): number {
    return this.stage.dice.between(1, Math.max(from.latencyMaxMs, to.latencyMaxMs))
  }

  isCut(a: string, b: string): boolean {
    for (const separates of this.#cuts) if (separates(a, b)) return true
    return false
  }

  /** Returns what heals it. Each connection that is still open then delivers what it held back, or has lost it. */
  partition(separates: (a: string, b: string) => boolean): () => void {
    const { dice, tally } = this.stage
    this.#cuts.add(separates)
    return () => {
      this.#cuts.delete(separates)
      for (const wire of this.wires()) {
        if (!wire.hasInbound || !separates(wire.port.id, wire.other.port.id)) continue
        const lost = dice.chance(0.25)
        tally.count(lost ? 'loss in flight' : 'late delivery')
        if (lost) for (const end of [wire, wire.other]) end.reset()
        else wire.wake(dice.between(0, 200))
      }
    }
  }

  #dial(from: Port, host: string): Promise<Wire> {
    return new Promise((resolve, reject) => {
      const to = this.#ports.get(host)
      const refused = !to?.accept && !this.isCut(from.id, host)
      let waiting = true
      const cancel = from.life.after(refused ? from.latencyMaxMs : limits.dialTimeoutMs, () => {
        waiting = false
        reject(new Error(refused ? 'connection refused' : 'no answer'))
      })
      if (!to || refused) return
      to.life.after(2 * this.latencyMs(from, to), () => {
        if (!waiting || !from.life.alive || this.isCut(from.id, host)) return
        const wire = new VirtualWire(this, from, to)
        cancel()
        to.accept?.(wire.other)
        from.life.after(this.latencyMs(to, from), () => resolve(wire))
      })
    })
  }
}
