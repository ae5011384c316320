import { type Clock, every } from '../../base/clock.ts'
import { limits } from '../../base/limits.ts'
import type { Log } from '../../base/log.ts'
import type { Message, MessageOf } from '../../protocol/messages.ts'
import type { Wire } from '../world.ts'
import { Handlers } from './handlers.ts'
import { Link, type LinkKind, TICK_MS } from './link.ts'

type Handled = Exclude<Message, { type: 'heartbeat' | 'goodbye' }>
export type HandledType = Handled['type']

/** Who may send what. Anything else ends the link. */
const SENDERS: Record<Handled['type'], LinkKind[]> = {
  hello: ['stranger'],
  welcome: ['dialled'],
  wait: ['dialled'],
  'credentials-wanted': ['stranger'],
  credentials: ['dialled'],
  records: ['parent', 'peer', 'master'],
  revocations: ['parent'],
  'records-wanted': ['parent'],
  'records-held': ['minion'],
  retired: ['dialled'],
  'roster-digests': ['peer', 'master'],
  'roster-holds': ['peer', 'master'],
  adverts: ['peer', 'master'],
  routed: ['peer', 'master'],
  up: ['minion', 'returns'],
  down: ['parent'],
  masters: ['parent'],
  pull: ['master'],
  changes: ['master'],
  'audit-pull': ['master'],
  'audit-records': ['master'],
  'events-pull': ['master'],
  events: ['master'],
  duties: ['master'],
  'grains-held': ['master'],
  'grains-shared': ['master'],
  'accepted-held': ['master'],
  'accepted-shared': ['master'],
  'mine-held': ['master'],
  'mine-extracts': ['master'],
  'mine-shared': ['master'],
}

/** A tick this late means that the process itself was held up. */
const STALL_MS = 2000

/** All of a node's links, and the one place where their messages are checked and dispatched. */
export class Links {
  readonly #clock: Clock
  readonly #log: Log
  readonly #all = new Set<Link>()
  readonly #handlers = new Handlers<Handled, Link>()
  #tickedMs: number
  #stalledMs = Number.NEGATIVE_INFINITY
  closed = false

  constructor(clock: Clock, log: Log) {
    this.#clock = clock
    this.#log = log
    this.#tickedMs = clock.now()
    every(clock, TICK_MS, () => {
      if (this.#isLate()) this.#stalledMs = clock.now()
      this.#tickedMs = clock.now()
      for (const link of this.#all) link.tick()
    })
  }

  /** Whether this process has just been held up, and so may be to blame for a link that ends now. */
  get stalled(): boolean {
    return this.#isLate() || this.#clock.now() - this.#stalledMs < limits.doubtMs
  }

  all(): Link[] {
    return [...this.#all]
  }

  open(wire: Wire, outbound: boolean): Link {
    const link = new Link(wire, outbound, this.#clock, (message) => this.#receive(message, link))
    this.#all.add(link)
    link.onEnd(() => this.#all.delete(link))
    if (this.closed) link.close('stopping', 'closed as this agent stopped')
    return link
  }

  on<T extends Handled['type']>(type: T, handler: (message: MessageOf<T>, link: Link) => void): void {
    this.#handlers.on(type, handler)
  }

  close(): void {
    this.closed = true
    for (const link of this.#all) link.close('stopping', 'closed as this agent stopped')
  }

  #receive(message: Message, link: Link): void {
    if (message.type === 'heartbeat' || message.type === 'goodbye') return
    if (SENDERS[message.type].includes(link.kind) && this.#handlers.handle(message, link)) return
    this.#log.warn({ address: link.wire.address, message: message.type }, 'ended a link that sent what it may not')
    link.close('refused', `was ended for sending '${message.type}' out of turn`)
  }

  #isLate(): boolean {
    return this.#clock.now() - this.#tickedMs > TICK_MS + STALL_MS
  }
}
