// Bounds the connections that are accepted but are no admitted link yet. A new one is never turned away for them: room
// is made in the fullest stage, from its busiest source, so silent or slow peers push out only each other.
import type { Socket } from 'node:net'
import { FairPool, sourceOf } from '../base/fair-pool.ts'
import { limits } from '../base/limits.ts'
import type { Key } from '../protocol/names.ts'
import { HandshakePacer } from './handshake-pacer.ts'

/** `opened` has agreed on Noise, `keyed` has finished it, and `enrolling` has said hello and waits for a grant. */
const STAGES = ['silent', 'opened', 'queued', 'shaking', 'keyed', 'enrolling'] as const
type Stage = (typeof STAGES)[number]

const BEFORE_HELLO = STAGES.filter((stage) => stage !== 'enrolling')

const STAY_MS: Record<Stage, number | null> = {
  silent: limits.handshakeMaxMs,
  opened: limits.handshakeMaxMs,
  queued: limits.handshakeMaxMs,
  shaking: limits.handshakeMaxMs,
  keyed: limits.helloTimeoutMs,
  enrolling: null,
}

/** File descriptors that are reserved for the store, logs and jobs, however many connections there are. */
const FILES_KEPT = 64
/** More than a dialler's part of Noise takes. A peer that has sent more holds memory, and so counts as `keyed`. */
const HANDSHAKE_BYTES = 2048
/** The rate at which a pending connection may send: several times that of heartbeats, which are all it needs. */
const BYTES_PER_MS = 0.05

export interface PendingConnection {
  readonly socket: Socket
  /** Connections from one source share their handshake turns, and push each other out. */
  source: string
  /** Null once the connection has been admitted or has ended. */
  stage: Stage | null
  /** The member's key, if the peer's pass or handshake has shown it to be one. */
  member: Key | null
  timer?: NodeJS.Timeout
  leaveQueue?(): void
  checkBytes(): void
}

export class PendingConnections {
  readonly #filesMax: number
  readonly #strangers = new Map(STAGES.map((stage) => [stage, new FairPool<PendingConnection>()]))
  /** Members are never pushed out. Only each one's newest connection is here, so a stolen pass is worth one place. */
  readonly #members = new Map<Key, PendingConnection>()
  readonly #pacer = new HandshakePacer()
  #links = 0
  #nextExpiryMs = 0

  constructor(filesMax: number) {
    this.#filesMax = filesMax - FILES_KEPT
  }

  get size(): number {
    return this.#count(STAGES) + this.#members.size
  }

  enter(socket: Socket): PendingConnection {
    this.#pacer.arrived()
    const enteredMs = performance.now()
    const checkBytes = (): void => {
      if (socket.bytesRead > limits.strangerMaxBytes + (performance.now() - enteredMs) * BYTES_PER_MS)
        this.#end(incoming)
      else if (incoming.stage === 'shaking' && socket.bytesRead > HANDSHAKE_BYTES) this.advance(incoming, 'keyed')
    }
    const source = sourceOf(socket.remoteAddress ?? '')
    const incoming: PendingConnection = { socket, source, stage: 'silent', member: null, checkBytes }
    socket.on('readable', checkBytes).once('close', () => this.#leave(incoming))
    if (this.#links >= Math.min(limits.linksMax, this.#filesMax)) this.#end(incoming)
    this.advance(incoming, 'silent')
    return incoming
  }

  advance(incoming: PendingConnection, stage: Stage): void {
    if (incoming.stage === null) return
    this.#strangers.get(incoming.stage)?.delete(incoming)
    incoming.stage = stage
    if (incoming.member === null) this.#strangers.get(stage)?.add(incoming, incoming.source)
    clearTimeout(incoming.timer)
    const stayMs = STAY_MS[stage]
    if (stayMs !== null) this.#endAfter(incoming, stayMs)
    this.#trim(['keyed'], limits.keyedStrangersMax)
    this.#trim(BEFORE_HELLO, limits.strangersMax)
    // Pending connections get half of the descriptors that links leave free, so that the API and jobs have theirs.
    this.#trim(STAGES, Math.max(1, (this.#filesMax - this.#links - this.#members.size) / 2))
  }

  /** Records which member a connection belongs to, or with null that it belongs to none. */
  recognise(incoming: PendingConnection, member: Key | null): void {
    if (incoming.stage === null || incoming.member === member) return
    const earlier = member === null ? undefined : this.#members.get(member)
    if (earlier) this.recognise(earlier, null)
    if (incoming.member !== null) this.#members.delete(incoming.member)
    incoming.member = member
    const strangers = this.#strangers.get(incoming.stage)
    if (member === null) {
      strangers?.add(incoming, incoming.source)
    } else {
      strangers?.delete(incoming)
      this.#members.set(member, incoming)
    }
  }

  /** Resolves when the connection's handshake may start, and never if the connection ends first. */
  turn(incoming: PendingConnection): Promise<void> {
    this.advance(incoming, 'queued')
    return new Promise((resolve) => {
      if (incoming.stage === null) return
      incoming.leaveQueue = this.#pacer.join(incoming.member === null ? incoming.source : null, () => {
        incoming.leaveQueue = undefined
        this.advance(incoming, 'shaking')
        resolve()
      })
    })
  }

  admit(incoming: PendingConnection): void {
    if (incoming.stage === null) return
    this.#leave(incoming)
    this.#links++
    incoming.socket.once('close', () => this.#links--)
  }

  #endAfter(incoming: PendingConnection, stayMs: number): void {
    incoming.timer = setTimeout(() => this.#expire(incoming), stayMs).unref()
  }

  /** A stalled handshake costs nothing until it is ended and redials, so a flood of them is ended slowly. */
  #expire(incoming: PendingConnection): void {
    const nowMs = performance.now()
    const isInNoise = incoming.stage === 'queued' || incoming.stage === 'shaking'
    if (isInNoise && nowMs < this.#nextExpiryMs) {
      this.#endAfter(incoming, limits.handshakeMaxMs * Math.random())
      return
    }
    if (isInNoise) this.#nextExpiryMs = nowMs + 1000 / limits.stallsEndedPerSecond
    this.#end(incoming)
  }

  #count(stages: readonly Stage[]): number {
    return stages.reduce((sum, stage) => sum + (this.#strangers.get(stage)?.size ?? 0), 0)
  }

  #trim(stages: readonly Stage[], most: number): void {
    while (this.#count(stages) > most) {
      const fullest = stages.reduce((a, b) => (this.#count([b]) > this.#count([a]) ? b : a))
      const incoming = this.#strangers.get(fullest)?.firstToGo()
      if (!incoming) return
      this.#end(incoming)
    }
  }

  #end(incoming: PendingConnection): void {
    this.#leave(incoming)
    incoming.socket.destroy()
  }

  #leave(incoming: PendingConnection): void {
    if (incoming.stage === null) return
    this.recognise(incoming, null)
    this.#strangers.get(incoming.stage)?.delete(incoming)
    incoming.stage = null
    clearTimeout(incoming.timer)
    incoming.leaveQueue?.()
    incoming.socket.off('readable', incoming.checkBytes)
  }
}
