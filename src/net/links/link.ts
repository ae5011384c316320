import type { Clock } from '../../base/clock.ts'
import { limits } from '../../base/limits.ts'
import type { Message, MessageOf } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { Wire } from '../world.ts'

/**
 * What the other end is to this node. A `stranger` has dialled and a `dialled` node has been dialled, and neither is
 * admitted yet. A `peer` is a relay or master linked to another, and `master` is such a link between two masters.
 */
export type LinkKind = 'stranger' | 'dialled' | 'parent' | 'minion' | 'returns' | 'peer' | 'master'

export type Goodbye = Omit<MessageOf<'goodbye'>, 'type'>

export interface LinkEnd {
  /** Completes "the link ...". */
  how: string
  /** What the other end said, if it was the one to end the link. */
  goodbye: Goodbye | null
}

/** Silence is counted in ticks, not read off the clock, so that no peer is blamed for a stall of this process. */
export const TICK_MS = limits.heartbeatMs / 2
const SILENT_TICKS_MAX = 2 * limits.missedHeartbeats

const HOW: Record<Goodbye['code'], string> = {
  stopping: 'closed as the other end stopped',
  refused: 'was refused',
  fatal: 'was refused',
  duplicate: 'was replaced',
  stalled: 'was given up as silent by the other end',
  moved: 'was left for another',
}

export class Link {
  readonly wire: Wire
  readonly remote: Key
  readonly outbound: boolean
  kind: LinkKind
  /** Set on admission: the link's name, and the other end's boot id. */
  id = ''
  boot = ''
  end: LinkEnd | null = null
  /** When bytes last came. */
  heardMs: number
  #shedMs = Number.NEGATIVE_INFINITY
  readonly #clock: Clock
  #silentTicks = 0
  /** Ticks since the last message went out. Any message does a heartbeat's work. */
  #idleTicks = 0
  readonly #endListeners: ((end: LinkEnd) => void)[] = []

  constructor(wire: Wire, outbound: boolean, clock: Clock, receive: (message: Message, link: Link) => void) {
    this.wire = wire
    this.remote = wire.remote
    this.outbound = outbound
    this.#clock = clock
    this.heardMs = clock.now()
    this.kind = outbound ? 'dialled' : 'stranger'
    wire.listen({
      heard: () => {
        this.heardMs = clock.now()
        this.#silentTicks = 0
      },
      message: (message) => {
        if (message.type === 'goodbye') this.#finish({ how: HOW[message.code], goodbye: message })
        else if (message.type !== 'heartbeat' && !this.end) receive(message, this)
      },
      closed: (how) => this.#finish({ how, goodbye: null }),
    })
  }

  /** About how long nothing has come. */
  get silentMs(): number {
    return Math.max(0, this.#silentTicks - 1) * TICK_MS
  }

  /** For a link that has just ended: how long it had been silent. 0 if no heartbeat was overdue. */
  get unheardMs(): number {
    const ms = Math.round(this.#clock.now() - this.heardMs)
    return ms > limits.heartbeatMs + TICK_MS ? ms : 0
  }

  /** Whether `sendIfRoom` has lately dropped a message. */
  get isShedding(): boolean {
    return this.#clock.now() - this.#shedMs < limits.heartbeatMs
  }

  send(message: Message): void {
    if (this.end) return
    this.#idleTicks = 0
    if (this.wire.backlogBytes > limits.linkBacklogMaxBytes)
      this.close('stalled', 'was ended as it stopped taking data')
    else this.wire.send(message)
  }

  /** Drops the message while the link is backed up. Use it only for what will be sent again. */
  sendIfRoom(message: Message): void {
    if (this.wire.backlogBytes <= limits.linkBacklogShedBytes) this.send(message)
    else this.#shedMs = this.#clock.now()
  }

  /** `how` describes the end for this node, and `text` for the other end. */
  close(code: Goodbye['code'], how: string, text: string = how): void {
    if (this.end) return
    this.wire.send({ type: 'goodbye', code, text })
    this.#finish({ how, goodbye: null })
  }

  onEnd(listener: (end: LinkEnd) => void): void {
    if (this.end) listener(this.end)
    else this.#endListeners.push(listener)
  }

  ended(): Promise<LinkEnd> {
    return new Promise((resolve) => this.onEnd(resolve))
  }

  tick(): void {
    if (++this.#silentTicks > SILENT_TICKS_MAX) this.close('stalled', 'went silent, and was given up')
    else if (++this.#idleTicks >= 2) this.send({ type: 'heartbeat' })
  }

  #finish(end: LinkEnd): void {
    if (this.end) return
    this.end = end
    this.wire.close()
    for (const listener of this.#endListeners.splice(0)) listener(end)
  }
}
