// Gossipsub, behind a gate: one topic a site, carried only on the connections that a link has admitted.
import { createHash } from 'node:crypto'
import type { GossipSubComponents, GossipsubOpts } from '@chainsafe/libp2p-gossipsub'
import { type Connection, TopicValidatorResult, type Topology } from '@libp2p/interface'
import type { Registrar } from '@libp2p/interface-internal'
import { limits } from '../base/limits.ts'
import { GuardedGossipSub, SEEN_MS } from './guarded-gossipsub.ts'
import { topicOf } from './topics.ts'

const PROTOCOL = '/meshsub/1.2.0'

const OPTIONS: Partial<GossipsubOpts> = {
  // An envelope carries its master's signature, which the topic's validator checks.
  globalSignaturePolicy: 'StrictNoSign',
  msgIdFn: ({ data }) => createHash('sha256').update(data).digest(),
  // There is no mesh, which would leave some minions out. Every linked peer is direct, and gets every message at once.
  D: 0,
  Dlo: 0,
  Dhi: 0,
  Dscore: 0,
  Dout: 0,
  Dlazy: 0,
  gossipFactor: 0,
  idontwantMinDataSize: Number.POSITIVE_INFINITY,
  mcacheLength: 1,
  mcacheGossip: 0,
  heartbeatInterval: 10_000,
  seenTTL: SEEN_MS,
  directConnectTicks: Number.MAX_SAFE_INTEGER,
  tagMeshPeers: false,
  fallbackToFloodsub: false,
  allowPublishToZeroTopicPeers: true,
  ignoreDuplicatePublishError: true,
  batchPublish: true,
  awaitRpcHandler: true,
  awaitRpcMessageHandler: true,
  // Grants decide who is trusted. Scoring would punish a site for sitting behind one address, and wake every second.
  scoreParams: { IPColocationFactorWeight: 0, behaviourPenaltyWeight: 0, retainScore: 0, decayInterval: 10_000 },
  maxOutboundBufferSize: 2 * limits.gossipMaxBytes,
  maxInboundDataLength: limits.gossipMaxBytes + 4096,
  decodeRpcLimits: {
    maxSubscriptions: limits.gossipTopicsMax,
    maxMessages: 16,
    maxIhaveMessageIDs: 16,
    maxIwantMessageIDs: 16,
    maxIdontwantMessageIDs: 16,
    maxControlMessages: 16,
    maxPeerInfos: 16,
  },
}

export class SiteGossip {
  readonly #pubsub: GuardedGossipSub
  readonly #topologies: Topology[] = []
  #receiver: (site: string, data: Uint8Array) => boolean = () => false

  constructor(components: GossipSubComponents) {
    const { privateKey, peerId, peerStore, connectionManager, logger, registrar } = components
    const gate = this.#gate(registrar)
    this.#pubsub = new GuardedGossipSub(
      { privateKey, peerId, peerStore, connectionManager, logger, registrar: gate },
      OPTIONS,
    )
    this.#pubsub.multicodecs = [PROTOCOL]
  }

  start(): Promise<void> {
    return this.#pubsub.start()
  }

  stop(): Promise<void> {
    return this.#pubsub.stop()
  }

  /** The dialler opens the first stream, and the listener's stream back follows by itself. */
  admit(connection: Connection, site: string | null): void {
    const peer = connection.remotePeer.toString()
    const old = this.#pubsub.admitted.get(peer)
    if (old) this.dismiss(old.connection)
    this.#pubsub.admit(connection, site)
    if (connection.direction !== 'outbound') return
    // The streams of a link that this one replaces must have failed first, or gossipsub would drop the peer over them.
    setImmediate(() => {
      if (this.#isAdmitted(connection))
        for (const { onConnect } of this.#topologies) onConnect?.(connection.remotePeer, connection)
    })
  }

  dismiss(connection: Connection): void {
    if (!this.#isAdmitted(connection)) return
    this.#pubsub.dismiss(connection.remotePeer)
    for (const { onDisconnect } of this.#topologies) onDisconnect?.(connection.remotePeer)
    for (const stream of connection.streams) if (stream.protocol === PROTOCOL) stream.abort(new Error('the link ended'))
  }

  follow(sites: string[]): void {
    const pubsub = this.#pubsub
    if (!pubsub.isStarted()) return
    const wanted = new Map(sites.map((site) => [topicOf(site), site]))
    for (const topic of pubsub.getTopics()) {
      if (wanted.delete(topic)) continue
      pubsub.unsubscribe(topic)
      pubsub.topicValidators.delete(topic)
    }
    for (const [topic, site] of wanted) {
      pubsub.topicValidators.set(topic, (from, { data }) => {
        if (this.#receiver(site, data)) return TopicValidatorResult.Accept
        pubsub.refusedFrom(from)
        return TopicValidatorResult.Ignore
      })
      pubsub.subscribe(topic)
    }
  }

  /** Gossip is only the fast path: whatever it fails to carry is sent again over links. */
  publish(site: string, data: Uint8Array): void {
    this.#pubsub.publish(topicOf(site), data).catch(() => {})
  }

  receive(receiver: (site: string, data: Uint8Array) => boolean): void {
    this.#receiver = receiver
  }

  /** How many topics linked peers read. */
  get topicCount(): number {
    return this.#pubsub.readersByTopic.size
  }

  readers(site: string): number {
    return this.#pubsub.getSubscribers(topicOf(site)).length
  }

  #isAdmitted(connection: Connection): boolean {
    return this.#pubsub.admitted.get(connection.remotePeer.toString())?.connection === connection
  }

  /** Stands in for libp2p's registrar, so that gossipsub never hears of a connection that is not admitted. */
  #gate(registrar: Registrar): Registrar {
    return {
      getProtocols: () => registrar.getProtocols(),
      getHandler: (protocol) => registrar.getHandler(protocol),
      getTopologies: () => this.#topologies,
      unhandle: (protocol) => registrar.unhandle(protocol),
      handle: (protocol, handler, options) =>
        registrar.handle(
          protocol,
          (data) =>
            this.#pubsub.takesStream(data.connection) ? handler(data) : data.stream.abort(new Error('not admitted')),
          options,
        ),
      register: async (_, topology) => String(this.#topologies.push(topology)),
      unregister: () => {},
    }
  }
}
