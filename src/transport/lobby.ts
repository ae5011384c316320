// The connections that have been accepted and are no admitted link yet. A new one is never turned away for them: room is
// made among those that are stuck where most are stuck, so silence and trickles push out only their own kind.
import type { Socket } from 'node:net'
import { limits } from '../base/limits.ts'
import { Shares, sourceOf } from '../base/shares.ts'
import type { Key } from '../protocol/names.ts'
import { Turns } from './turns.ts'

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

/** For the store, logs and jobs, however many connections there are. */
const FILES_KEPT = 64
/** More than a dialler's part of Noise takes. One that has sent more holds memory, and so counts as `keyed`. */
const HANDSHAKE_BYTES = 2048
/** Several times what heartbeats take, which are all that a key sends while it waits for a grant. */
const BYTES_PER_MS = 0.05

export interface Visitor {
  readonly socket: Socket
  /** Those of one source share their turns, and push each other out. */
  source: string
  /** Null once it has left. */
  stage: Stage | null
  /** The member that it has shown itself to be. */
  member: Key | null
  timer?: NodeJS.Timeout
  leaveQueue?(): void
  checkBytes(): void
}

export class Lobby {
  readonly #filesMax: number
  readonly #strangers = new Map(STAGES.map((stage) => [stage, new Shares<Visitor>()]))
  /** Never pushed out. Only a member's newest connection is here, so that a stolen pass or key is worth one place. */
  readonly #members = new Map<Key, Visitor>()
  readonly #turns = new Turns()
  #links = 0
  #nextExpiryMs = 0

  constructor(filesMax: number) {
    this.#filesMax = filesMax - FILES_KEPT
  }

  get size(): number {
    return this.#count(STAGES) + this.#members.size
  }

  enter(socket: Socket): Visitor {
    this.#turns.arrived()
    const enteredMs = performance.now()
    const checkBytes = (): void => {
      if (socket.bytesRead > limits.strangerMaxBytes + (performance.now() - enteredMs) * BYTES_PER_MS)
        this.#end(visitor)
      else if (visitor.stage === 'shaking' && socket.bytesRead > HANDSHAKE_BYTES) this.advance(visitor, 'keyed')
    }
    const source = sourceOf(socket.remoteAddress ?? '')
    const visitor: Visitor = { socket, source, stage: 'silent', member: null, checkBytes }
    socket.on('readable', checkBytes).once('close', () => this.#leave(visitor))
    if (this.#links >= Math.min(limits.linksMax, this.#filesMax)) this.#end(visitor)
    this.advance(visitor, 'silent')
    return visitor
  }

  advance(visitor: Visitor, stage: Stage): void {
    if (visitor.stage === null) return
    this.#strangers.get(visitor.stage)?.delete(visitor)
    visitor.stage = stage
    if (visitor.member === null) this.#strangers.get(stage)?.add(visitor, visitor.source)
    clearTimeout(visitor.timer)
    const stayMs = STAY_MS[stage]
    if (stayMs !== null) this.#endAfter(visitor, stayMs)
    this.#trim(['keyed'], limits.keyedStrangersMax)
    this.#trim(BEFORE_HELLO, limits.strangersMax)
    // Half of the files that links leave free, so that the API and jobs have theirs.
    this.#trim(STAGES, Math.max(1, (this.#filesMax - this.#links - this.#members.size) / 2))
  }

  /** With null, it turned out to be no member. */
  recognise(visitor: Visitor, member: Key | null): void {
    if (visitor.stage === null || visitor.member === member) return
    const earlier = member === null ? undefined : this.#members.get(member)
    if (earlier) this.recognise(earlier, null)
    if (visitor.member !== null) this.#members.delete(visitor.member)
    visitor.member = member
    const strangers = this.#strangers.get(visitor.stage)
    if (member === null) {
      strangers?.add(visitor, visitor.source)
    } else {
      strangers?.delete(visitor)
      this.#members.set(member, visitor)
    }
  }

  /** Resolves when its handshake may start, and never if it leaves first. */
  turn(visitor: Visitor): Promise<void> {
    this.advance(visitor, 'queued')
    return new Promise((resolve) => {
      if (visitor.stage === null) return
      visitor.leaveQueue = this.#turns.join(visitor.member === null ? visitor.source : null, () => {
        visitor.leaveQueue = undefined
        this.advance(visitor, 'shaking')
        resolve()
      })
    })
  }

  admit(visitor: Visitor): void {
    if (visitor.stage === null) return
    this.#leave(visitor)
    this.#links++
    visitor.socket.once('close', () => this.#links--)
  }

  #endAfter(visitor: Visitor, stayMs: number): void {
    visitor.timer = setTimeout(() => this.#expire(visitor), stayMs).unref()
  }

  /** A stalled handshake costs nothing until it is ended and comes again, so a flood of them is let go slowly. */
  #expire(visitor: Visitor): void {
    const nowMs = performance.now()
    const isInNoise = visitor.stage === 'queued' || visitor.stage === 'shaking'
    if (isInNoise && nowMs < this.#nextExpiryMs) {
      this.#endAfter(visitor, limits.handshakeMaxMs * Math.random())
      return
    }
    if (isInNoise) this.#nextExpiryMs = nowMs + 1000 / limits.stallsEndedPerSecond
    this.#end(visitor)
  }

  #count(stages: readonly Stage[]): number {
    return stages.reduce((sum, stage) => sum + (this.#strangers.get(stage)?.size ?? 0), 0)
  }

  #trim(stages: readonly Stage[], most: number): void {
    while (this.#count(stages) > most) {
      const fullest = stages.reduce((a, b) => (this.#count([b]) > this.#count([a]) ? b : a))
      const visitor = this.#strangers.get(fullest)?.firstToGo()
      if (!visitor) return
      this.#end(visitor)
    }
  }

  #end(visitor: Visitor): void {
    this.#leave(visitor)
    visitor.socket.destroy()
  }

  #leave(visitor: Visitor): void {
    if (visitor.stage === null) return
    this.recognise(visitor, null)
    this.#strangers.get(visitor.stage)?.delete(visitor)
    visitor.stage = null
    clearTimeout(visitor.timer)
    visitor.leaveQueue?.()
    visitor.socket.off('readable', visitor.checkBytes)
  }
}
