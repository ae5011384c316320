import { MusterError, messageOf } from '../../../src/base/errors.ts'
import { limits } from '../../../src/base/limits.ts'
import type { BulkNetwork, BulkWire } from '../../../src/net/world.ts'
import type { Port } from './network.ts'
import type { Stage } from './stage.ts'
import { VirtualWire } from './wire.ts'

/** Bytes, the end of the content, or the words of an error. */
type Frame = Uint8Array | null | string

/** Small, so that little content takes several frames, and a fault can fall between them. */
const FRAME_BYTES = 100

/** Streams beside a host's wires. They share the fate of those: delays, partitions and resets. */
export function bulkNetwork(stage: Stage, port: Port): BulkNetwork {
  return {
    async acceptBulk(admit) {
      port.admitBulk = admit
    },
    async openBulk(wire) {
      if (!(wire instanceof VirtualWire)) throw new Error('that wire is not of this network')
      return new VirtualStream(stage, wire)
    },
  }
}

class VirtualStream implements BulkWire {
  readonly #stage: Stage
  readonly #wire: VirtualWire
  readonly #other: VirtualStream
  readonly #ended = new AbortController()
  readonly #frames: Frame[] = []
  #wake = (): void => {}

  constructor(stage: Stage, wire: VirtualWire, other?: VirtualStream) {
    this.#stage = stage
    this.#wire = wire
    this.#other = other ?? new VirtualStream(stage, wire.other, this)
    wire.onShut(() => this.#abort('its link closed'))
  }

  get signal(): AbortSignal {
    return this.#ended.signal
  }

  async *read(request: Uint8Array, patient: boolean, signal: AbortSignal): AsyncIterable<Uint8Array> {
    const { other } = this.#wire
    const stop = (): void => this.#abort('it was stopped')
    signal.throwIfAborted()
    signal.addEventListener('abort', stop)
    this.#send(request)
    this.#wire.carry(() => (other.port.admitBulk?.(other) ?? (() => this.#other.#abort('refused')))(this.#other))
    try {
      for (let frame = await this.#next(patient); frame !== null; frame = await this.#next(patient)) {
        if (typeof frame === 'string') throw new MusterError('failed', frame)
        yield frame
      }
    } finally {
      signal.removeEventListener('abort', stop)
      stop()
    }
  }

  async serve(contentFor: (request: Uint8Array) => AsyncIterable<Uint8Array>): Promise<void> {
    const { dice, tally, say } = this.#stage
    const { port } = this.#wire
    const [request] = this.#frames.splice(0)
    if (!(request instanceof Uint8Array)) return
    try {
      for await (const chunk of contentFor(request)) {
        for (let at = 0; at < chunk.length; at += FRAME_BYTES) {
          await new Promise<void>((resolve) => port.life.after(dice.spanMs(1, 1000), resolve))
          this.signal.throwIfAborted()
          const bytes = chunk.subarray(at, at + FRAME_BYTES)
          const isDamaged = this.#stage.stormy && dice.chance(0.08)
          if (isDamaged) tally.count('transfer damaged')
          if (isDamaged) say?.(port.id, `! transfer damaged, to ${this.#wire.other.port.id}`)
          this.#send(isDamaged ? dice.pick([bytes.map((byte) => byte ^ 1), bytes.subarray(1), null]) : bytes)
        }
      }
      this.#send(null)
    } catch (error) {
      // The real stream tells the reader of any error, but only muster's own are expected.
      if (!(error instanceof MusterError || (error instanceof Error && error.name === 'AbortError')))
        this.#stage.timeline.fail(error)
      this.#send(messageOf(error))
    }
  }

  #send(frame: Frame): void {
    this.#wire.carry(() => {
      this.#other.#frames.push(frame)
      this.#other.#wake()
    })
  }

  async #next(patient: boolean): Promise<Frame> {
    const stalled = (): void => this.#abort('nothing moved')
    const cancel = patient ? undefined : this.#wire.port.life.after(limits.transferStallMs, stalled)
    while (this.#frames.length === 0 && !this.signal.aborted)
      await new Promise<void>((resolve) => {
        this.#wake = resolve
      })
    cancel?.()
    const frame = this.#frames.shift()
    if (frame === undefined) throw this.signal.reason
    return frame
  }

  #abort(why: string): void {
    if (this.signal.aborted) return
    this.#ended.abort(new MusterError('failed', `the transfer broke off: ${why}`))
    this.#wake()
    this.#wire.carry(() => this.#other.#abort('the other end hung up'))
  }
}
