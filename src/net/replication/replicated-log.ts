import { Mutex } from 'async-mutex'
import { assert } from '../../base/assert.ts'
import { sleep } from '../../base/clock.ts'
import type { Condition } from '../../base/condition.ts'
import { messageOf } from '../../base/errors.ts'
import { isFleetMaster, scopeOf } from '../../fleet/authority.ts'
import type { Roster } from '../../fleet/roster.ts'
import type { MessageOf } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { Grant } from '../../protocol/records.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Hub } from '../hub/hub.ts'
import type { Link } from '../links/link.ts'
import type { HandledType } from '../links/links.ts'

/** The serials of one master's feed that another lacks. */
export interface Gap {
  origin: Key
  after: number
  last: number
}

export interface LogKind<Pull extends HandledType, Batch extends HandledType> {
  messages: [Pull, Batch]
  /** By master: the last serial of its feed that is here. `grown` is notified when one rises. */
  heads(): ReadonlyMap<Key, number>
  grown: Condition
  /** Says how far this master has come. `others` are the other masters that it is linked to. */
  pull(server: Key, others: Key[]): MessageOf<Pull>
  /** For a pull that names `others`. It is sent anew when they change, and only an answer to the latest counts. */
  answers?(batch: MessageOf<Batch>, pull: MessageOf<Pull>): boolean
  /** By master: the serial after which a pull wants that feed. */
  positions(pull: MessageOf<Pull>): [Key, number][]
  /** The first entries in the gaps. Undefined if none of them is for this client. */
  read(gaps: Gap[], client: Grant, pull: MessageOf<Pull>): Promise<MessageOf<Batch> | undefined>
  origins(batch: MessageOf<Batch>): Key[]
  /** Stores entries and the new position in one write. Calls do not overlap. If it throws, they are pulled again. */
  store(batch: MessageOf<Batch>, server: Grant, mayTake: (origin: Key) => boolean): Promise<void>
  /** A pause after each batch gathers the next entries into one message. */
  pauseMs?: number
}

type Services = Pick<AgentContext, 'clock' | 'links' | 'log' | 'membership'>

const RETRY_MS = 1000
/** A change of the roster may open a feed to a client, and notifies no one. */
const LOOK_AGAIN_MS = 60_000

/** A site master holds only its site's part of others' feeds, so it hands up only those that were written in its site. */
export function mayServe(roster: Roster, server: Grant, client: Grant, origin: Key): boolean {
  const scope = scopeOf(server)
  if (origin === client.key) return false
  if (scope === null || scopeOf(client) === scope) return true
  const author = roster.everMaster(origin)
  return isFleetMaster(client) && author !== undefined && scopeOf(author) === scope
}

/** Copies masters' feeds to each other. A master asks for a batch only once it has stored the last, so none is flooded. */
export class ReplicatedLog<Pull extends HandledType, Batch extends HandledType> {
  readonly #host: Services
  readonly #kind: LogKind<Pull, Batch>
  /** By link: the pull that it is to answer, or null while its answer is being stored. */
  readonly #sent = new Map<Link, MessageOf<Pull> | null>()
  readonly #received = new WeakMap<Link, MessageOf<Pull>>()
  readonly #storing = new Mutex()

  constructor(host: Services, hub: Pick<Hub, 'onMasterLink'>, kind: LogKind<Pull, Batch>) {
    this.#host = host
    this.#kind = kind
    hub.onMasterLink((link) => {
      this.#pull(link)
      this.#pullOthers(link)
      link.onEnd(() => this.#sent.delete(link) && this.#pullOthers(link))
    })
    host.links.on(kind.messages[0], (pull, link) => {
      this.#received.set(link, pull)
      kind.grown.notify()
      this.#serve(pull, link).catch(() => link.close('refused', 'was ended as the store cannot be read'))
    })
    host.links.on(kind.messages[1], (batch, link) => {
      const pull = this.#sent.get(link)
      if (pull && (kind.answers?.(batch, pull) ?? true)) void this.#receive(batch, link)
    })
  }

  #pull(link: Link): void {
    if (link.end) return
    const others = [...this.#sent.keys()].flatMap((other) => (other === link ? [] : other.remote))
    const pull = this.#kind.pull(link.remote, others)
    this.#sent.set(link, pull)
    link.send(pull)
  }

  #pullOthers(changed: Link): void {
    if (this.#kind.answers) for (const [link, pull] of this.#sent) if (pull && link !== changed) this.#pull(link)
  }

  /** Answers as soon as there is something to send, unless a later pull has taken this one's place. */
  async #serve(pull: MessageOf<Pull>, link: Link): Promise<void> {
    const theirs = new Map(this.#kind.positions(pull))
    while (!link.end && this.#received.get(link) === pull) {
      const { self, roster } = this.#host.membership
      const client = roster.grant(link.remote)
      if (!self || !client) return
      const gaps = [...this.#kind.heads()]
        .map(([origin, last]) => ({ origin, after: theirs.get(origin) ?? 0, last }))
        .filter(({ origin, after, last }) => last > after && mayServe(roster, self, client, origin))
      const batch = await (gaps.length > 0 ? this.#kind.read(gaps, client, pull) : this.#kind.grown.wait(LOOK_AGAIN_MS))
      if (batch) return link.send(batch)
      for (const { origin, last } of gaps) theirs.set(origin, last)
    }
  }

  async #receive(batch: MessageOf<Batch>, link: Link): Promise<void> {
    const { clock, log, membership } = this.#host
    this.#sent.set(link, null)
    try {
      await this.#storing.runExclusive(() => this.#store(batch, link))
      if (this.#kind.pauseMs) await sleep(clock, this.#kind.pauseMs)
    } catch (error) {
      const fields = { peer: membership.idOf(link.remote), message: this.#kind.messages[1], cause: messageOf(error) }
      log.debug(fields, "cannot store another master's entries yet")
      await sleep(clock, RETRY_MS)
    }
    this.#pull(link)
  }

  async #store(batch: MessageOf<Batch>, link: Link): Promise<void> {
    const { self, roster } = this.#host.membership
    const server = roster.grant(link.remote)
    if (!self || !server || !this.#kind.origins(batch).every((origin) => roster.everMaster(origin)))
      throw new Error('it speaks of a master that is not in the roster yet')
    const before = [...this.#kind.heads()]
    await this.#kind.store(batch, server, (origin) => mayServe(roster, server, self, origin))
    const after = this.#kind.heads()
    for (const [origin, serial] of before) assert((after.get(origin) ?? 0) >= serial, "a feed's serial only grows")
  }
}
