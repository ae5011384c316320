import type { Wire, WireHandler } from '../../../src/net/world.ts'
import { type Message, readFrame } from '../../../src/protocol/messages.ts'
import type { Key } from '../../../src/protocol/names.ts'
import { encode } from '../../../src/value/codec.ts'
import type { Port, VirtualNetwork } from './network.ts'
import { describeMessage } from './transcript.ts'

/** Null is the end of the connection. A function stands for a frame of a transfer, and is called when that arrives. */
type Carried = Message | null | (() => void)

/** One end of a connection. Like TCP, it keeps the order, and once it has lost a message it delivers no later one. */
export class VirtualWire implements Wire {
  readonly backlogBytes = 0
  readonly remote: Key
  readonly address: string
  readonly port: Port
  readonly other: VirtualWire
  /** The one site whose gossip the peer may read; null for all, and undefined for none. */
  admitted: string | null | undefined
  /** Nothing reaches this end any more, and it is not told. */
  deaf = false
  closed = false
  readonly #network: VirtualNetwork
  readonly #inbound: { dueMs: number; message: Carried }[] = []
  readonly #shutListeners: (() => void)[] = []
  #handler: WireHandler | undefined
  #endedHow: string | undefined

  constructor(network: VirtualNetwork, port: Port, peer: Port, other?: VirtualWire) {
    this.#network = network
    this.port = port
    this.remote = peer.key
    this.address = `${peer.id}:4507`
    port.wires.add(this)
    this.other = other ?? new VirtualWire(network, peer, port, this)
  }

  get hasInbound(): boolean {
    return this.#inbound.length > 0
  }

  listen(handler: WireHandler): void {
    this.#handler = handler
    if (this.#endedHow || this.hasInbound) this.wake(0)
  }

  send(message: Message): void {
    if (!this.closed && !this.#network.mischief.intercepts(this, message)) this.transmit(message)
  }

  carry(arrive: () => void): void {
    if (!this.closed) this.transmit(arrive)
  }

  onShut(listener: () => void): void {
    if (this.closed) listener()
    else this.#shutListeners.push(listener)
  }

  transmit(message: Carried): void {
    const { other } = this
    if (other.deaf || other.closed) return
    const { stage, checksFrames } = this.#network
    const last = other.#inbound.at(-1)
    const dueMs = Math.max(last?.dueMs ?? 0, stage.nowMs + this.#network.latencyMs(this.port, other.port))
    const [read = message] = message && typeof message === 'object' && checksFrames ? readFrame(encode([message])) : []
    other.#inbound.push({ dueMs, message: read })
    if (dueMs !== last?.dueMs || dueMs === stage.nowMs) other.wake(dueMs - stage.nowMs)
  }

  park(): void {}

  trust(): void {}

  admit(site: string | null): void {
    this.admitted = site
  }

  close(): void {
    if (this.closed) return
    this.transmit(null)
    this.#shut()
  }

  /** Ends this end only, with what was on its way to it. */
  reset(): void {
    this.deaf = true
    this.#endedHow = 'was reset'
    this.wake(0)
  }

  /** Delivers what has become due by then. */
  wake(delayMs: number): void {
    this.port.life.after(delayMs, () => this.#deliver())
  }

  #deliver(): void {
    const { stage } = this.#network
    const handler = this.#handler
    const open = (): boolean => !this.closed && !this.deaf && !this.#network.isCut(this.port.id, this.other.port.id)
    while (handler && open() && (this.#inbound[0]?.dueMs ?? Number.POSITIVE_INFINITY) <= stage.nowMs) {
      const message = this.#inbound.shift()?.message
      if (!message) {
        this.#endedHow = 'closed'
        break
      }
      handler.heard()
      if (typeof message === 'function') {
        message()
        continue
      }
      if (message.type !== 'heartbeat')
        stage.say?.(this.port.id, `< ${this.other.port.id}: ${describeMessage(message)}`)
      handler.message(message)
    }
    if (!handler || !this.#endedHow || this.closed) return
    this.#shut()
    handler.closed(this.#endedHow)
  }

  #shut(): void {
    this.closed = true
    this.port.wires.delete(this)
    for (const listener of this.#shutListeners) listener()
  }
}
