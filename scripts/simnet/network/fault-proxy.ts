import { once } from 'node:events'
import net from 'node:net'
import type { Address } from '../../../src/base/address.ts'
import type { Impairment } from './network.ts'

/** What TCP makes of a lost packet: a wait for its retransmission. */
const RETRANSMIT_MS = 200
const QUEUE_MAX_PIECES = 256

type Piece = Buffer | 'end' | 'reset'

interface Flow {
  dialler: net.Socket
  listener: net.Socket
  /** Nothing passes any more, not even the news that one end has closed. */
  forgotten: boolean
  usedAtMs: number
  /** One for each direction: passes on what is due. */
  pumps: (() => void)[]
}

/** A TCP proxy that delays, holds, drops or resets what passes through it. */
export class FaultProxy {
  readonly #target: Address
  readonly #latencyMs: number
  readonly #flows = new Set<Flow>()
  readonly #server = net.createServer({ allowHalfOpen: true, noDelay: true }, (socket) => this.#accept(socket))
  #state: 'open' | 'cut' | 'blackhole' = 'open'
  #idleMs = Number.POSITIVE_INFINITY
  #lossShare = 0

  constructor(target: Address, latencyMs: number) {
    this.#target = target
    this.#latencyMs = latencyMs
  }

  /** Called again, it leaves the old address, and its connections go silent. */
  async listen({ host, port }: Address): Promise<void> {
    if (this.#server.listening) this.#server.close()
    this.impair({ type: 'drop' })
    await once(this.#server.listen({ host, port, backlog: 4096 }), 'listening')
  }

  impair(impairment: Impairment): void {
    switch (impairment.type) {
      case 'cut':
        this.#state = 'cut'
        for (const { dialler, listener } of this.#flows) for (const socket of [dialler, listener]) reset(socket)
        return
      case 'blackhole':
        this.#state = 'blackhole'
        return
      case 'drop':
      case 'reset':
        for (const flow of this.#flows) {
          flow.forgotten = true
          if (impairment.type === 'reset') reset(flow[impairment.end])
        }
        return
      case 'idle':
        this.#idleMs = impairment.afterMs
        return
      case 'loss':
        this.#lossShare = impairment.share
        return
      case 'heal':
        this.#state = 'open'
        this.#idleMs = Number.POSITIVE_INFINITY
        this.#lossShare = 0
        for (const { pumps } of this.#flows) for (const pump of pumps) pump()
    }
  }

  close(): void {
    this.#server.close()
    this.impair({ type: 'cut' })
  }

  #accept(dialler: net.Socket): void {
    if (this.#state === 'cut') {
      reset(dialler.on('error', () => {}))
      return
    }
    const listener = net.connect({ ...this.#target, allowHalfOpen: true, noDelay: true })
    const flow: Flow = { dialler, listener, forgotten: false, usedAtMs: performance.now(), pumps: [] }
    flow.pumps = [this.#carry(flow, dialler, listener), this.#carry(flow, listener, dialler)]
    this.#flows.add(flow)
    for (const socket of [dialler, listener]) {
      socket.on('close', () => dialler.destroyed && listener.destroyed && this.#flows.delete(flow))
    }
  }

  /** A blackhole holds what it is given, since TCP sends it again until it gets through. */
  #carry(flow: Flow, source: net.Socket, sink: net.Socket): () => void {
    const queue: { dueMs: number; piece: Piece }[] = []
    let timer: NodeJS.Timeout | undefined
    const pump = (): void => {
      clearTimeout(timer)
      if (flow.forgotten) queue.length = 0
      for (let [next] = queue; next && this.#state !== 'blackhole' && !sink.writableNeedDrain; [next] = queue) {
        if (next.dueMs > performance.now()) {
          timer = setTimeout(pump, next.dueMs - performance.now()).unref()
          break
        }
        queue.shift()
        deliver(sink, next.piece)
      }
      if (queue.length < QUEUE_MAX_PIECES) source.resume()
      else source.pause()
    }
    const take = (piece: Piece): void => {
      const nowMs = performance.now()
      flow.forgotten ||= nowMs - flow.usedAtMs > this.#idleMs
      flow.usedAtMs = nowMs
      queue.push({ dueMs: nowMs + this.#latencyMs + (Math.random() < this.#lossShare ? RETRANSMIT_MS : 0), piece })
      pump()
    }
    source.on('data', take)
    source.on('end', () => take('end'))
    source.on('error', () => take('reset'))
    sink.on('drain', pump).on('close', pump)
    return pump
  }
}

function deliver(sink: net.Socket, piece: Piece): void {
  if (piece === 'reset') reset(sink)
  else if (piece === 'end') sink.end()
  else if (sink.writable) sink.write(piece)
}

/** The system refuses to reset a socket that is not open both ways. */
function reset(socket: net.Socket): void {
  if (socket.readyState === 'open') socket.resetAndDestroy()
  else socket.destroy()
}
