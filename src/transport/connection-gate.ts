// The TCP transport, with each socket taken through the Noise handshake here. libp2p hears of a connection only once
// its key is proven: left to itself, it gives its few slots to whoever connects first, for as long as they stay silent.
import { Socket } from 'node:net'
import type { Connection, MultiaddrConnection, Transport, Upgrader, UpgraderOptions } from '@libp2p/interface'
import { type TCPComponents, tcp } from '@libp2p/tcp'
import type { Multiaddr } from '@multiformats/multiaddr'
import type { Members } from '../net/world.ts'
import { openFilesMax } from '../os/open-files.ts'
import { MultistreamSelect, NOISE } from './multistream-select.ts'
import { type PendingConnection, PendingConnections } from './pending-connections.ts'
import { keyOf, type PendingSlot } from './stream-wire.ts'

/** The link's heartbeat is the one judge of whether a peer is there, so these time-outs are off. */
export const TCP_OPTIONS = { inboundSocketInactivityTimeout: 0, outboundSocketInactivityTimeout: 0, backlog: 4096 }

const NO_OPTIONS = { signal: new AbortController().signal }

/** Made once, since a flood would spend most of its cost on stack traces. */
const GONE = new Error('the connection ended')

export class ConnectionGate {
  /** The pass that this node shows when it dials. See fleet/passes.ts. */
  pass: string | undefined
  members: Members | undefined
  #pending: PendingConnections | undefined
  /** Keyed by the socket's address object, which libp2p reuses for its `Connection`. */
  readonly #accepted = new WeakMap<Multiaddr, PendingConnection>()

  get pending(): PendingConnections {
    this.#pending ??= new PendingConnections(openFilesMax())
    return this.#pending
  }

  /** Undefined for an outbound connection. */
  placeOf({ remoteAddr }: Connection): PendingSlot | undefined {
    const incoming = this.#accepted.get(remoteAddr)
    return (
      incoming && { park: () => this.pending.advance(incoming, 'enrolling'), leave: () => this.pending.admit(incoming) }
    )
  }

  transport(components: TCPComponents): Transport {
    const transport = tcp(TCP_OPTIONS)(components)
    const dial = transport.dial.bind(transport)
    const createListener = transport.createListener.bind(transport)
    transport.dial = (address, options) => dial(address, { ...options, upgrader: this.#before(options.upgrader) })
    transport.createListener = (options) => createListener({ ...options, upgrader: this.#before(options.upgrader) })
    return transport
  }

  #before(upgrader: Upgrader): Upgrader {
    return {
      upgradeInbound: (raw, options = NO_OPTIONS) =>
        whileOpen(raw, (socket) => this.#inbound(raw, socket, upgrader, options)),
      upgradeOutbound: (raw, options = NO_OPTIONS) =>
        whileOpen(raw, (socket) => this.#outbound(raw, socket, upgrader, options)),
      createInboundAbortSignal: (signal) => upgrader.createInboundAbortSignal(signal),
      getStreamMuxers: () => upgrader.getStreamMuxers(),
      getConnectionEncrypters: () => upgrader.getConnectionEncrypters(),
    }
  }

  async #inbound(raw: MultiaddrConnection, socket: Socket, upgrader: Upgrader, options: UpgraderOptions) {
    const { pending, members } = this
    const incoming = pending.enter(socket)
    const opening = new MultistreamSelect(socket)
    const pass = await opening.answer()
    pending.recognise(incoming, (pass && members?.withPass(pass)) || null)
    if (pass) incoming.source += members?.isTokenPass(pass) ? ' with a token' : ' with a pass'
    // An agent waits for our answer. A peer that does not is replaying bytes, and must not crowd out agents there.
    if (opening.hasUnread) incoming.source += ' unasked'
    pending.advance(incoming, 'opened')
    await opening.noiseBegun()
    await pending.turn(incoming)
    opening.handOver()
    const { key, secured } = await shakeHands(raw, upgrader, 'secureInbound')
    pending.recognise(incoming, members?.has(key) ? key : null)
    pending.advance(incoming, 'keyed')
    this.#accepted.set(raw.remoteAddr, incoming)
    await upgrader.upgradeInbound(raw, { ...options, ...secured })
  }

  async #outbound(raw: MultiaddrConnection, socket: Socket, upgrader: Upgrader, options: UpgraderOptions) {
    const opening = new MultistreamSelect(socket)
    await opening.propose(this.pass)
    opening.handOver()
    const { secured } = await shakeHands(raw, upgrader, 'secureOutbound')
    return upgrader.upgradeOutbound(raw, { ...options, ...secured })
  }
}

/** Encrypts `raw` in place, and adds the peer's id to its address, where libp2p looks for a peer that is known. */
async function shakeHands(raw: MultiaddrConnection, upgrader: Upgrader, side: 'secureInbound' | 'secureOutbound') {
  const encrypter = upgrader.getConnectionEncrypters().get(NOISE)
  if (!encrypter) throw new Error('there is no encrypter')
  const { remotePeer, streamMuxer } = await encrypter[side](raw)
  raw.remoteAddr = raw.remoteAddr.encapsulate(`/p2p/${remotePeer}`)
  return { key: keyOf({ remotePeer }), secured: { skipEncryption: true, muxerFactory: streamMuxer } }
}

/** Runs `work`, but rejects as soon as the socket closes. */
function whileOpen<T>({ source }: MultiaddrConnection, work: (socket: Socket) => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    if (!(source instanceof Socket)) throw new Error('the connection has no socket')
    source.once('close', () => reject(GONE))
    work(source).then(resolve, reject)
  })
}
