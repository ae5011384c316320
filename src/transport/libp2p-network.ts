import './polyfill.ts'
import { lookup } from 'node:dns/promises'
import { privateKeyFromRaw } from '@libp2p/crypto/keys'
import type { Connection, Libp2p, Stream } from '@libp2p/interface'
import type { TransportManager } from '@libp2p/interface-internal'
import { type Multiaddr, multiaddr } from '@multiformats/multiaddr'
import { BlackHoleDatastore } from 'datastore-core/black-hole'
import { createLibp2p, type Libp2pOptions } from 'libp2p'
import type { Address } from '../base/address.ts'
import { formatAddress } from '../base/address.ts'
import { codeOf, MusterError, messageOf } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import type { Log } from '../base/log.ts'
import { SiteGossip } from '../gossip/site-gossip.ts'
import type { Members, Network, Wire } from '../net/world.ts'
import type { Key } from '../protocol/names.ts'
import { BULK_PROTOCOL, BulkStream } from './bulk-stream.ts'
import { ConnectionGate } from './connection-gate.ts'
import { readDialFailure } from './dial-failure.ts'
import { directNoise } from './encrypter.ts'
import { sparingYamux } from './muxer.ts'
import { keyOf, StreamWire } from './stream-wire.ts'

export const LINK_PROTOCOL = '/muster/link/1.0.0'

type Services = { gossip: SiteGossip; transports: { manager: TransportManager } }

/** The libp2p layers under the streams. With no `transports`, `ConnectionGate` provides TCP. */
export type Layers = Pick<Libp2pOptions, 'transports' | 'connectionEncrypters' | 'streamMuxers'>

export const LAYERS: Layers = { connectionEncrypters: [directNoise], streamMuxers: [sparingYamux] }

/** TCP, Noise and yamux. Each link has a connection of its own, which ends with it. */
export class Libp2pNetwork implements Network {
  readonly libp2p: Libp2p<Services>
  readonly gate: ConnectionGate
  readonly #key: Key
  readonly #log: Log
  readonly #wires = new Map<Connection, StreamWire>()
  /** By address: how long its next dial may take, where the last one showed it to be slow. */
  readonly #patienceMs = new Map<string, number>()

  static async start(seed: Uint8Array, key: Key, log: Log, layers: Layers = LAYERS): Promise<Libp2pNetwork> {
    const gate = new ConnectionGate()
    const libp2p = await createLibp2p<Services>({
      privateKey: privateKeyFromRaw(Buffer.concat([seed, Buffer.from(key, 'base64url')])),
      transports: [(components) => gate.transport(components)],
      ...layers,
      // The link's heartbeat is the one judge of whether a peer is there.
      connectionMonitor: { enabled: false },
      connectionGater: { denyDialMultiaddr: () => false },
      // `PendingConnections` bounds connections instead. libp2p would end members' as readily as strangers'.
      connectionManager: {
        maxConnections: Number.MAX_SAFE_INTEGER,
        maxIncomingPendingConnections: Number.MAX_SAFE_INTEGER,
        inboundConnectionThreshold: Number.MAX_SAFE_INTEGER,
      },
      // libp2p keeps a record of every key that opens a stream, for good, and nothing here reads them.
      datastore: new BlackHoleDatastore(),
      services: {
        gossip: (components) => new SiteGossip(components),
        transports: ({ transportManager }: { transportManager: TransportManager }) => ({ manager: transportManager }),
      },
    })
    return new Libp2pNetwork(libp2p, gate, key, log)
  }

  private constructor(libp2p: Libp2p<Services>, gate: ConnectionGate, key: Key, log: Log) {
    this.libp2p = libp2p
    this.gate = gate
    this.#key = key
    this.#log = log
  }

  get gossip(): SiteGossip {
    return this.libp2p.services.gossip
  }

  async dial({ host, port }: Address, pass?: string): Promise<Wire> {
    this.gate.pass = pass
    const found = await lookup(host, { all: true }).catch((error) => {
      throw new Error(`cannot resolve the name ${host} (${codeOf(error)})`)
    })
    let problem = ''
    for (const { address, family } of found) {
      const target = toMultiaddr(address, family, port)
      const timeoutMs = this.#patienceMs.get(target.toString()) ?? limits.dialTimeoutMs
      this.#patienceMs.delete(target.toString())
      try {
        return await this.#connect(target, timeoutMs)
      } catch (error) {
        const failure = readDialFailure(error, timeoutMs)
        if (failure.nextTimeoutMs) this.#patienceMs.set(target.toString(), failure.nextTimeoutMs)
        problem = failure.problem
      }
    }
    throw new Error(problem)
  }

  async listen(address: Address, accept: (wire: Wire) => void, members?: Members): Promise<Address> {
    this.gate.members = members
    await this.libp2p.handle(LINK_PROTOCOL, ({ connection, stream }) => {
      if (this.#wires.has(connection) || connection.direction !== 'inbound')
        stream.abort(new Error('one link a connection'))
      else accept(this.#wire(connection, stream))
    })
    const { manager } = this.libp2p.services.transports
    try {
      const { address: ip, family } = await lookup(address.host)
      await manager.listen([toMultiaddr(ip, family, address.port)])
    } catch (error) {
      throw new MusterError('unavailable', `cannot listen on ${formatAddress(address)}: ${describeListenError(error)}`)
    }
    return { host: address.host, port: manager.getAddrs()[0]?.nodeAddress().port ?? address.port }
  }

  /** `admit` returns the handler for a bulk stream on that link's connection, or nothing to refuse the stream. */
  acceptBulk(admit: (wire: Wire) => ((stream: BulkStream) => void) | undefined): Promise<void> {
    return this.libp2p.handle(
      BULK_PROTOCOL,
      ({ connection, stream }) => {
        const wire = this.#wires.get(connection)
        const take = wire && admit(wire)
        if (take) take(new BulkStream(stream, () => wire.heard()))
        else stream.abort(new Error('the link is not admitted'))
      },
      { maxInboundStreams: 2 * limits.transfersPerLink },
    )
  }

  async openBulk(wire: Wire): Promise<BulkStream> {
    try {
      if (!(wire instanceof StreamWire)) throw new Error('it is no link of this network')
      return new BulkStream(await wire.openStream(BULK_PROTOCOL), () => wire.heard())
    } catch (error) {
      throw new MusterError('failed', `no transfer could start on the link to ${wire.address}: ${messageOf(error)}`)
    }
  }

  async stop(): Promise<void> {
    const wires = [...this.#wires.values()]
    for (const wire of wires) wire.close()
    await Promise.all(wires.map(({ gone }) => gone))
    for (const connection of this.libp2p.getConnections()) connection.abort(new Error('the agent stopped'))
    await this.libp2p.stop()
  }

  /** Straight through the transport: libp2p's dial queue would hand back a half-open connection to the same address. */
  async #connect(address: Multiaddr, timeoutMs: number): Promise<Wire> {
    // The socket keeps the signal, and would be destroyed by a time-out that fired after the dial.
    const controller = new AbortController()
    const { signal } = controller
    const timer = setTimeout(() => controller.abort(), timeoutMs)
    let connection: Connection | undefined
    try {
      connection = await this.libp2p.services.transports.manager.dial(address, { signal })
      if (keyOf(connection) === this.#key) throw new Error('Can not dial self')
      return this.#wire(connection, await connection.newStream(LINK_PROTOCOL, { signal }))
    } catch (error) {
      connection?.abort(new Error('no link'))
      throw signal.aborted ? signal.reason : error
    } finally {
      clearTimeout(timer)
    }
  }

  #wire(connection: Connection, stream: Stream): StreamWire {
    const wire = new StreamWire(connection, stream, this.gossip, this.#log, this.gate.placeOf(connection))
    this.#wires.set(connection, wire)
    void wire.gone.then(() => this.#wires.delete(connection))
    return wire
  }
}

function toMultiaddr(ip: string, family: number, port: number): Multiaddr {
  return multiaddr(`/ip${family}/${ip}/tcp/${port}`)
}

function describeListenError(error: unknown): string {
  const text = `${codeOf(error)} ${messageOf(error)}`
  if (/EADDRINUSE/.test(text)) return 'the port is in use. Stop what holds it, or choose another with --listen.'
  if (/EACCES/.test(text)) return 'this user may not open that port. Choose one above 1023 with --listen.'
  if (/EADDRNOTAVAIL|ENOTFOUND|EAI_AGAIN/.test(text))
    return 'that is no address of this host. Choose another with --listen.'
  return messageOf(error).trim().split('\n').at(-1) ?? ''
}
