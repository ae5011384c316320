// Moves content from its holder to its reader, hop by hop along links, for whoever shows a ticket.
import { createReadStream } from 'node:fs'
import * as v from 'valibot'
import { encode } from '../../core/codec.ts'
import { MusterError } from '../../core/errors.ts'
import type { Ticket } from '../../core/file-query.ts'
import { limits } from '../../core/limits.ts'
import { readChecked } from '../../core/messages.ts'
import { Key } from '../../core/names.ts'
import { Slots } from '../../core/slots.ts'
import { Signed } from '../../core/statements.ts'
import { governs } from '../../fleet/authority.ts'
import { type Chunks, chunksOf, READ_BYTES, verified } from '../../modules/host/content.ts'
import type { Link } from '../links/link.ts'
import type { Node } from '../node.ts'
import type { Libp2pNetwork } from '../transport/libp2p-network.ts'
import type { Cache } from './cache.ts'

/** `path` runs from the first node that knew the way to the holder. A minion leaves it empty. */
const BulkRequest = v.object({ ticket: Signed, path: v.pipe(v.array(Key), v.maxLength(limits.routeMaxHops + 2)) })

interface Transfer extends v.InferOutput<typeof BulkRequest> {
  terms: Ticket
}

/** Gives the local file that a ticket names. Throws if there is none. */
export type Locate = (terms: Ticket) => Promise<string>

/** State files and templates are this small, and must not queue behind a release that goes to a whole site. */
const SMALL_BYTES = 64 * 1024

const isAdmitted = ({ kind }: Link): boolean => kind !== 'stranger' && kind !== 'dialled'
const goesDown = ({ source }: Ticket): boolean => source.type === 'root' || source.type === 'sent'

/** A file that has only grown since it was hashed, as a log does, still begins with that content. */
async function* startOf(path: string, size: number, signal: AbortSignal): Chunks {
  if (size > 0) yield* createReadStream(path, { end: size - 1, highWaterMark: READ_BYTES, signal })
}

export class Transfers {
  /** How much content this node has sent to others. */
  sentBytes = 0
  readonly #node: Node
  readonly #network: Libp2pNetwork
  readonly #cache: Cache
  readonly #locate: Locate
  readonly #slots = new WeakMap<Link, Slots>()
  readonly #sends = new Slots(limits.sendsMax)
  readonly #pulls = new Slots(limits.pullsMax)

  constructor(node: Node, network: Libp2pNetwork, cache: Cache, locate: Locate) {
    this.#node = node
    this.#network = network
    this.#cache = cache
    this.#locate = locate
  }

  listen(): Promise<void> {
    return this.#network.acceptBulk((wire) => {
      const link = this.#node.host.links.all().find((link) => link.wire === wire && isAdmitted(link))
      return link && ((stream) => void stream.serve((request) => this.#serve(request, link, stream.signal)))
    })
  }

  /** Brings a master's file into this host's cache, and gives its path. */
  download(ticket: Signed, signal: AbortSignal): Promise<string> {
    const terms = this.#node.host.membership.open('ticket', ticket)
    if (!terms) throw this.#refusal()
    return this.#cached({ ticket, terms, path: [] }, signal)
  }

  /** On a master: reads from a minion or another master. `way` runs from here to the holder, or to its relay. */
  async *pull(wanted: Omit<Ticket, 'reader'>, way: Key[], signal: AbortSignal): Chunks {
    const { membership } = this.#node.host
    const terms = { ...wanted, reader: membership.key }
    const path = way.includes(terms.holder) ? way : [...way, terms.holder]
    const release = await this.#pulls.take(signal)
    try {
      yield* verified(
        this.#fromHolder({ ticket: membership.sign('ticket', terms), terms, path }, signal),
        terms.content,
      )
    } finally {
      release()
    }
  }

  async *#serve(bytes: Uint8Array, link: Link, signal: AbortSignal): Chunks {
    const { membership } = this.#node.host
    const request = readChecked(BulkRequest, bytes)
    const terms = request && membership.open('ticket', request.ticket)
    const transfer = request && terms && { ...request, terms }
    if (!transfer || !this.#allows(transfer, link)) throw this.#refusal()
    // A site master's ticket must not open what was cached for another site.
    const caches =
      goesDown(transfer.terms) &&
      transfer.terms.holder !== membership.key &&
      governs(membership.grant(transfer.ticket.by), membership.self?.site ?? null)
    const chunks = caches ? chunksOf(await this.#cached(transfer, signal)) : this.#fromHolder(transfer, signal)
    // Only what is read from this disk takes a turn, so that no turn waits for another node's.
    const isHere = caches || (goesDown(terms) && terms.holder === membership.key)
    const release = isHere && terms.content.size >= SMALL_BYTES ? await this.#sends.take(signal) : undefined
    try {
      for await (const chunk of chunks) {
        this.sentBytes += chunk.length
        yield chunk
      }
    } finally {
      release?.()
    }
  }

  #allows({ ticket, terms, path }: Transfer, link: Link): boolean {
    const { membership, settings } = this.#node.host
    const { reader, holder, source } = terms
    const mayCommand = (key: Key): boolean => governs(membership.grant(ticket.by), membership.grant(key)?.site ?? null)
    const onItsWay = path[path.indexOf(membership.key) - 1] === link.remote && new Set(path).size === path.length
    const fromMinion = link.kind === 'minion' || link.kind === 'returns'
    if (goesDown(terms)) {
      if (holder !== ticket.by || !membership.grant(reader) || !mayCommand(reader)) return false
      return fromMinion ? reader === link.remote && path.length === 0 : link.kind !== 'parent' && onItsWay
    }
    const owner = source.type === 'result' ? source.minion : holder
    if (fromMinion || !onItsWay || reader !== ticket.by || !mayCommand(owner)) return false
    if (holder !== membership.key) return true
    // A relay that kept a ticket must not use it to read what is to pass it by.
    if (owner !== holder) return link.remote === reader
    return !settings.directReturns || membership.grant(link.remote)?.master != null
  }

  #cached(transfer: Transfer, signal: AbortSignal): Promise<string> {
    const { content, holder } = transfer.terms
    return this.#cache.ensure(content, holder, (shared) => this.#fromHolder(transfer, shared), signal)
  }

  async *#fromHolder({ ticket, terms, path: given }: Transfer, signal: AbortSignal): Chunks {
    const { hub, host } = this.#node
    const { membership } = host
    if (terms.holder === membership.key) return yield* startOf(await this.#locate(terms), terms.content.size, signal)
    const path = given.length === 0 ? (hub?.router.routes.get(terms.holder)?.path ?? []) : given
    const link = hub ? this.#linkTo(path[path.indexOf(membership.key) + 1]) : this.#parent()
    if (!link) {
      const [here, there] = [membership.key, terms.holder].map((key) => membership.idOf(key))
      throw new MusterError('failed', `the transfer broke off: ${here} has no link toward ${there}`)
    }
    const slots = this.#slots.get(link) ?? new Slots(limits.transfersPerLink)
    this.#slots.set(link, slots)
    const release = await slots.take(signal)
    try {
      const stream = await this.#network.openBulk(link.wire)
      yield* stream.read(encode({ ticket, path }), goesDown(terms), signal)
    } finally {
      release()
    }
  }

  #linkTo(key: Key | undefined): Link | undefined {
    return this.#node.host.links.all().findLast((link) => link.remote === key && isAdmitted(link))
  }

  /** Under `direct_returns` there are two, and the relay is the one that spares the master. */
  #parent(): Link | undefined {
    const { links, membership } = this.#node.host
    const parents = links.all().filter(({ kind }) => kind === 'parent')
    return parents.find(({ remote }) => !membership.grant(remote)?.master) ?? parents[0]
  }

  #refusal(): MusterError {
    const { membership } = this.#node.host
    return new MusterError(
      'failed',
      `${membership.idOf(membership.key)} refused the transfer: its ticket does not allow it`,
    )
  }
}
