// Gossipsub keeps whatever a peer names or sends, for good or for a while. This bounds what each admitted peer adds.
import { GossipSub } from '@chainsafe/libp2p-gossipsub'
import type { RPC } from '@chainsafe/libp2p-gossipsub/message'
import type { Connection, PeerId } from '@libp2p/interface'
import { limits } from '../base/limits.ts'
import { isSiteTopic, topicOf } from './topics.ts'

/** How long gossipsub remembers a message's id, even a forgery's. */
export const SEEN_MS = 30_000
/** A peer opens one stream, and another if that timed out. Each makes gossipsub queue an attempt at a stream back. */
const STREAMS_MAX = 2

interface Admitted {
  connection: Connection
  /** The one site that a minion may read; null for a master or relay. */
  site: string | null
  topics: Set<string>
  streams: number
  refusals: number
  refusalsSinceMs: number
}

export class GuardedGossipSub extends GossipSub {
  readonly admitted = new Map<string, Admitted>()

  get readersByTopic(): Map<string, Set<string>> {
    // biome-ignore lint/complexity/useLiteralKeys: the library keeps it private
    return this['topics']
  }

  admit(connection: Connection, site: string | null): void {
    const peer = connection.remotePeer.toString()
    this.admitted.set(peer, { connection, site, topics: new Set(), streams: 0, refusals: 0, refusalsSinceMs: 0 })
    this.direct.add(peer)
  }

  dismiss(from: PeerId): void {
    const peer = from.toString()
    for (const topic of this.admitted.get(peer)?.topics ?? []) this.#unsubscribe(peer, topic)
    this.admitted.delete(peer)
    this.direct.delete(peer)
  }

  takesStream(connection: Connection): boolean {
    const peer = this.admitted.get(connection.remotePeer.toString())
    return peer?.connection === connection && peer.streams++ < STREAMS_MAX
  }

  /** Counts a message from this peer that was not genuine. */
  refusedFrom(from: PeerId): void {
    const peer = this.admitted.get(from.toString())
    if (peer) peer.refusals++
  }

  /** A minion may only subscribe to its own site, and no peer's control messages have any use here. */
  override async handleReceivedRpc(from: PeerId, { subscriptions, messages }: RPC): Promise<void> {
    const peer = this.admitted.get(from.toString())
    if (!peer) return
    const taken = subscriptions.filter((subscription) => this.#takes(peer, subscription))
    await super.handleReceivedRpc(from, {
      // A subscription may have been withdrawn further on in the same frame.
      subscriptions: taken.filter(({ topic = '' }) => peer.topics.has(topic)),
      messages: mayPublish(peer) ? messages.filter(({ topic }) => this.topicValidators.has(topic)) : [],
    })
    // No topic is scored, but scoring would keep a record of every message for two minutes.
    this.score.deliveryRecords.clear()
    // Nor is a message ever asked for again. Each would keep the whole frame that it came in, however that was padded.
    // biome-ignore lint/complexity/useLiteralKeys: the library keeps it private
    if (messages.length > 0) this['mcache'].shift()
  }

  /** Only new subscriptions go on to the library, which would keep a topic even when told that a peer has left it. */
  #takes(peer: Admitted, { topic = '', subscribe }: RPC.SubOpts): boolean {
    if (subscribe !== true) {
      if (peer.topics.delete(topic)) this.#unsubscribe(peer.connection.remotePeer.toString(), topic)
      return false
    }
    const mayRead = peer.site === null ? isSiteTopic(topic) : topic === topicOf(peer.site)
    if (!mayRead || (peer.topics.size >= limits.gossipTopicsMax && !peer.topics.has(topic))) return false
    peer.topics.add(topic)
    return true
  }

  #unsubscribe(peer: string, topic: string): void {
    const topics = this.readersByTopic
    topics.get(topic)?.delete(peer)
    if (topics.get(topic)?.size === 0) topics.delete(topic)
  }
}

function mayPublish(peer: Admitted): boolean {
  if (performance.now() - peer.refusalsSinceMs > SEEN_MS) {
    peer.refusals = 0
    peer.refusalsSinceMs = performance.now()
  }
  return peer.site === null && peer.refusals < limits.gossipRefusalsMax
}
