// Moves content from its holder to its reader, hop by hop along links, for whoever shows a ticket.

import * as v from 'valibot'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { Semaphore } from '../../base/semaphore.ts'
import { governs } from '../../fleet/authority.ts'
import { type Chunks, verified } from '../../os/files/content.ts'
import type { Ticket } from '../../protocol/control/file-query.ts'
import { readChecked } from '../../protocol/messages.ts'
import { type Content, Key } from '../../protocol/names.ts'
import { Signed } from '../../protocol/statements.ts'
import { encode } from '../../value/codec.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Hub } from '../hub/hub.ts'
import type { Link } from '../links/link.ts'
import type { Channel } from '../upstream/channel.ts'
import type { BulkNetwork } from '../world.ts'
import type { Caches } from './caches.ts'
import { openChunks, sealChunks } from './sealed-chunks.ts'
import { isCurrent, signTicket } from './tickets.ts'

/** `path` runs from the first node that knew the way to the holder. A minion leaves it empty. */
const BulkRequest = v.object({ ticket: Signed, path: v.pipe(v.array(Key), v.maxLength(limits.routeMaxHops + 2)) })

interface Transfer extends v.InferOutput<typeof BulkRequest> {
  terms: Ticket
}

/** Gives the content that a ticket names on this host. Throws if there is none. */
export type Read = (terms: Ticket) => Chunks

/** Files below this size, such as states and templates, do not queue behind a release that goes to a whole site. */
const SMALL_BYTES = 64 * 1024

const isAdmitted = ({ kind }: Link): boolean => kind !== 'stranger' && kind !== 'dialled'
const goesDown = ({ source }: Ticket): boolean => source.type === 'root' || source.type === 'sent'

type Services = Pick<AgentContext, 'boot' | 'clock' | 'keyring' | 'links' | 'membership' | 'settings'> & {
  hub: Hub | undefined
  channel: Channel
}

export class Transfers {
  /** How much content this node has sent to others. */
  sentBytes = 0
  readonly #node: Services
  readonly #network: BulkNetwork
  readonly #caches: Caches
  readonly #read: Read
  readonly #slots = new WeakMap<Link, Semaphore>()
  readonly #sends = new Semaphore(limits.sendsMax)
  readonly #pulls = new Semaphore(limits.pullsMax)

  constructor(node: Services, network: BulkNetwork, caches: Caches, read: Read) {
    this.#node = node
    this.#network = network
    this.#caches = caches
    this.#read = read
  }

  listen(): Promise<void> {
    return this.#network.acceptBulk((wire) => {
      const link = this.#node.links.all().find((link) => link.wire === wire && isAdmitted(link))
      return link && ((stream) => void stream.serve((request) => this.#serve(request, link, stream.signal)))
    })
  }

  /** Brings a master's file into this host's cache, and gives its path. With a `key`, the ticket is for its ciphertext. */
  download(content: Content, ticket: Signed, key: Uint8Array | undefined, signal: AbortSignal): Promise<string> {
    const terms = this.#node.membership.open('ticket', ticket)
    if (!terms) throw this.#refusal()
    const transfer = { ticket, terms, path: [] }
    const source = (shared: AbortSignal): Chunks =>
      key ? openChunks(key, this.#forItself(transfer, shared)) : this.#fromHolder(transfer, shared)
    return this.#caches.own.ensure(content, terms.holder, source, signal)
  }

  /** On a master: reads from a minion or another master. `way` runs from here to the holder, or to its relay. */
  async *pull(wanted: Pick<Ticket, 'holder' | 'content' | 'source'>, way: Key[], signal: AbortSignal): Chunks {
    const { keyring, membership } = this.#node
    const { holder, content } = wanted
    const path = way.includes(holder) ? way : [...way, holder]
    const release = await this.#pulls.take(signal)
    try {
      // With no relay between, Noise is enough. A minion that is wrongly taken to predate sealing refuses.
      const keys = path.length > 2 && !keyring.seemOld.has(holder) ? keyring.withMinion(holder) : undefined
      const terms = { ...wanted, reader: membership.key, sealedUp: keys !== undefined }
      const chunks = this.#fromHolder({ ticket: signTicket(this.#node, terms), terms, path }, signal)
      yield* verified(keys ? openChunks(keys.up, chunks) : chunks, content)
    } finally {
      release()
    }
  }

  async *#serve(bytes: Uint8Array, link: Link, signal: AbortSignal): Chunks {
    const { membership } = this.#node
    const request = readChecked(BulkRequest, bytes)
    const terms = request && membership.open('ticket', request.ticket)
    const transfer = request && terms && { ...request, terms }
    if (!transfer || !this.#allows(transfer, link)) throw this.#refusal()
    const caches = this.#keepsCopy(transfer)
    const isHolder = terms.holder === membership.key
    // Expiry is not checked when the signer itself asks, nor by a node that only passes the request on.
    const isDated = (caches || isHolder) && link.remote !== request.ticket.by
    if (isDated && !(await isCurrent(this.#node, this.#node.channel, request.ticket.by, terms)))
      throw this.#refusal('its ticket has expired')
    const held = caches ? await this.#cached(transfer, signal) : this.#fromHolder(transfer, signal)
    const chunks = isHolder && !goesDown(terms) ? this.#sealedUp(held, terms, link) : held
    // Only what is read from this disk takes a slot, so that no slot is held while waiting for another node's.
    const isHere = caches || (goesDown(terms) && isHolder)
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
    const { membership, settings } = this.#node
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
    // A relay that kept a ticket must not use it to read a result that is meant to bypass relays.
    if (owner !== holder) return link.remote === reader
    return !settings.directReturns || membership.grant(link.remote)?.master != null
  }

  /** Whether to cache the content here. A site master's ticket must not open what was cached for another site. */
  #keepsCopy({ ticket, terms }: Transfer): boolean {
    const { membership } = this.#node
    const isForThisSite = governs(membership.grant(ticket.by), membership.self?.site ?? null)
    return goesDown(terms) && terms.holder !== membership.key && isForThisSite
  }

  #sealedUp(chunks: Chunks, { reader, sealedUp }: Ticket, link: Link): Chunks {
    const keys = sealedUp ? this.#node.keyring.withMaster(reader) : undefined
    if (keys) return sealChunks(keys.up, chunks, false)
    if (link.remote === reader || this.#node.channel.predatesSealing(reader)) return chunks
    throw this.#refusal('it would pass a relay unsealed')
  }

  /** A relay's own minion shares the copy that the relay keeps for the others. */
  async *#forItself(transfer: Transfer, signal: AbortSignal): Chunks {
    const shares = this.#node.hub && this.#keepsCopy(transfer)
    yield* shares ? await this.#cached(transfer, signal) : this.#fromHolder(transfer, signal)
  }

  async #cached(transfer: Transfer, signal: AbortSignal): Promise<Chunks> {
    const { content, holder, sealedSource } = transfer.terms
    const cache = sealedSource ? this.#caches.sealed : this.#caches.unsealed
    const path = await cache.ensure(content, holder, (shared) => this.#fromHolder(transfer, shared), signal)
    return cache.files.read(path, signal)
  }

  async *#fromHolder({ ticket, terms, path: given }: Transfer, signal: AbortSignal): Chunks {
    const { hub, membership } = this.#node
    if (terms.holder === membership.key) return yield* this.#read(terms)
    const path = given.length === 0 ? (hub?.router.routes.get(terms.holder)?.path ?? []) : given
    const link = hub ? this.#linkTo(path[path.indexOf(membership.key) + 1]) : this.#parent()
    if (!link) {
      const [here, there] = [membership.key, terms.holder].map((key) => membership.idOf(key))
      throw new MusterError('failed', `the transfer broke off: ${here} has no link toward ${there}`)
    }
    const slots = this.#slots.get(link) ?? new Semaphore(limits.transfersPerLink)
    this.#slots.set(link, slots)
    const release = await slots.take(signal)
    try {
      const stream = await this.#network.openBulk(link.wire)
      yield* stream.read(encode({ ticket, path }), goesDown(terms), signal)
    } finally {
      release()
    }
  }

  /** A relay under `direct_returns` also has a `parent` link to a master, but that is only its own minion's. */
  #linkTo(key: Key | undefined): Link | undefined {
    return this.#node.links.all().findLast((link) => link.remote === key && link.kind !== 'parent' && isAdmitted(link))
  }

  /** Under `direct_returns` a minion has two parents. It reads through the relay, to spare the master. */
  #parent(): Link | undefined {
    const { links, membership } = this.#node
    const parents = links.all().filter(({ kind }) => kind === 'parent')
    return parents.find(({ remote }) => !membership.grant(remote)?.master) ?? parents[0]
  }

  #refusal(why = 'its ticket does not allow it'): MusterError {
    const { membership } = this.#node
    return new MusterError('failed', `${membership.idOf(membership.key)} refused the transfer: ${why}`)
  }
}
