import { setImmediate as nextTurn } from 'node:timers/promises'
import type { Connection, Stream } from '@libp2p/interface'
import * as lengthPrefixed from 'it-length-prefixed'
import { pipe } from 'it-pipe'
import { pushable } from 'it-pushable'
import type { Uint8ArrayList } from 'uint8arraylist'
import { formatAddress } from '../base/address.ts'
import { batches } from '../base/batches.ts'
import { codeOf, messageOf } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import type { Log } from '../base/log.ts'
import type { SiteGossip } from '../gossip/site-gossip.ts'
import { MALFORMED_FRAME, type Wire, type WireHandler } from '../net/world.ts'
import { type Message, readFrame } from '../protocol/messages.ts'
import type { Key } from '../protocol/names.ts'
import { encode } from '../value/codec.ts'

/** One frame can hold a whole site's reports. Timers run in between, or peers would miss this host's heartbeats. */
const MESSAGES_A_TURN = 1000

/** Small messages that are sent together share a frame, and so one encryption and one system call. */
const SHARED_FRAME_BYTES = 32 * 1024
/** After this long without a write, a message goes at once, since no other is likely to join its frame. */
const QUIET_MS = 50
/** How long a closing link gets to deliver what is queued, such as its goodbye. */
const LINGER_MS = 500

class BadFrameError extends Error {}

/** An inbound connection's place in `PendingConnections`. */
export interface PendingSlot {
  park(): void
  leave(): void
}

/** A link's stream: length-prefixed frames, each a CBOR list of messages. It owns its connection. */
export class StreamWire implements Wire {
  readonly remote: Key
  readonly address: string
  /** Resolves once the connection is gone. */
  readonly gone: Promise<void>
  readonly #connection: Connection
  readonly #stream: Stream
  readonly #gossip: SiteGossip
  readonly #log: Log
  readonly #place: PendingSlot | undefined
  readonly #frames = pushable<Uint8Array>()
  #queued: Uint8Array[] = []
  #queuedBytes = 0
  #flushedMs = 0
  #frameMaxBytes: number
  #closed = false
  #handler: WireHandler | undefined
  #release: () => void = () => {}

  constructor(connection: Connection, stream: Stream, gossip: SiteGossip, log: Log, place?: PendingSlot) {
    const { address: host, port } = connection.remoteAddr.nodeAddress()
    this.remote = keyOf(connection)
    this.address = formatAddress({ host: host.replace(/^::ffff:(?=\d+\.)/, ''), port })
    this.#connection = connection
    this.#stream = stream
    this.#gossip = gossip
    this.#log = log
    this.#place = place
    this.#frameMaxBytes = connection.direction === 'outbound' ? limits.frameMaxBytes : limits.helloMaxBytes
    this.gone = new Promise((resolve) => {
      this.#release = resolve
    })
    // A failed write shows as the end of reading.
    stream.sink(this.#frames).catch(() => {})
  }

  get backlogBytes(): number {
    return this.#queuedBytes + this.#frames.readableLength
  }

  openStream(protocol: string): Promise<Stream> {
    return this.#connection.newStream(protocol, { signal: AbortSignal.timeout(limits.transferStallMs) })
  }

  /** Bytes have come on another stream of this connection, perhaps ahead of a heartbeat. */
  heard(): void {
    this.#handler?.heard()
  }

  listen(handler: WireHandler): void {
    this.#handler = handler
    void this.#read(handler).then((how) => {
      const closedHere = this.#closed
      this.#closed = true
      this.#gossip.dismiss(this.#connection)
      this.#destroy()
      if (!closedHere) handler.closed(how)
    })
  }

  send(message: Message): void {
    if (this.#closed) return
    const bytes = encode(message)
    this.#queuedBytes += bytes.length
    if (this.#queued.push(bytes) > 1) return
    if (performance.now() - this.#flushedMs > QUIET_MS) queueMicrotask(() => this.#flush())
    else setImmediate(() => this.#flush())
  }

  park(): void {
    this.#place?.park()
  }

  trust(): void {
    this.#place?.leave()
    this.#frameMaxBytes = limits.frameMaxBytes
  }

  admit(site: string | null): void {
    if (!this.#closed) this.#gossip.admit(this.#connection, site)
  }

  /** Waits `LINGER_MS` for the goodbye to arrive, or until the other end has read it and hangs up. */
  close(): void {
    if (this.#closed) return
    this.#flush()
    this.#closed = true
    this.#gossip.dismiss(this.#connection)
    this.#frames.end()
    const timer = setTimeout(() => this.#destroy(), LINGER_MS)
    void this.gone.then(() => clearTimeout(timer))
  }

  #destroy(): void {
    this.#frames.end()
    this.#connection.abort(new Error('the link ended'))
    this.#release()
  }

  #flush(): void {
    for (const messages of this.#closed ? [] : batches(this.#queued, SHARED_FRAME_BYTES, ({ length }) => length)) {
      const listHeader = Uint8Array.of(0x99, messages.length >> 8, messages.length & 0xff)
      this.#frames.push(
        lengthPrefixed.encode
          .single(Buffer.concat([listHeader, ...messages]), { maxDataLength: Number.MAX_SAFE_INTEGER })
          .subarray(),
      )
    }
    this.#queued = []
    this.#queuedBytes = 0
    this.#flushedMs = performance.now()
  }

  /** Resolves to how the link ended. */
  async #read(handler: WireHandler): Promise<string> {
    const onLength = (length: number): void => {
      if (length > this.#frameMaxBytes)
        throw new BadFrameError(`a frame of ${length} bytes, past the limit of ${this.#frameMaxBytes}`)
    }
    async function* noticed(source: AsyncIterable<Uint8ArrayList>): AsyncIterable<Uint8ArrayList> {
      for await (const chunk of source) {
        handler.heard()
        yield chunk
      }
    }
    try {
      const frames = pipe(this.#stream.source, noticed, (source) =>
        lengthPrefixed.decode(source, { maxDataLength: Number.MAX_SAFE_INTEGER, onLength }),
      )
      let count = 0
      for await (const frame of frames) {
        for (const message of this.#closed ? [] : parse(frame)) {
          handler.message(message)
          if (++count % MESSAGES_A_TURN !== 0) continue
          await nextTurn()
          if (this.#closed) break
        }
      }
      return 'closed'
    } catch (error) {
      if (this.#closed || this.#connection.status !== 'open' || this.#stream.status === 'reset')
        return codeOf(error) === 'ECONNRESET' ? 'was reset' : 'closed'
      this.#log.warn({ address: this.address, cause: messageOf(error) }, 'ended a link')
      return `was ended over ${error instanceof BadFrameError ? error.message : 'an error'}`
    }
  }
}

function parse(frame: Uint8ArrayList): Message[] {
  try {
    return readFrame(frame.subarray())
  } catch {
    throw new BadFrameError(MALFORMED_FRAME)
  }
}

/** Empty for a peer whose key is not Ed25519, which therefore has no grant. */
export function keyOf({ remotePeer }: Pick<Connection, 'remotePeer'>): Key {
  return remotePeer.type === 'Ed25519' ? Buffer.from(remotePeer.publicKey.raw).toString('base64url') : ''
}
