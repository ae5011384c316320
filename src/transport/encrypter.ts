// Noise, with a short way to the socket. The library shakes hands and keeps the keys. It would then pass each packet
// through the ten or so queues that the negotiation has left behind, which take longer than the cipher and the kernel.
import { once } from 'node:events'
import { Socket } from 'node:net'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { type NoiseComponents, noise } from '@chainsafe/libp2p-noise'
import type { ConnectionEncrypter } from '@libp2p/interface'
import type { Uint8ArrayList } from 'uint8arraylist'
import { noiseCrypto } from './noise-crypto.ts'

const LENGTH_BYTES = 2
const TAG_BYTES = 16
const PLAINTEXT_MAX_BYTES = 0xffff - TAG_BYTES

type Chunk = Uint8Array | Uint8ArrayList
type Chunks = AsyncIterable<Chunk>

interface Duplex {
  source: Chunks
  sink(chunks: Chunks | []): Promise<void>
}

interface Ciphers {
  encrypt(plaintext: Uint8Array): Chunk
  decrypt(ciphertext: Uint8Array): Chunk
}

/** Each connection's socket, noted before the handshake, which may hide it behind bytes that were read ahead. */
const sockets = new WeakMap<object, Socket>()

function noted<Connection extends { source: unknown }>(connection: Connection): Connection {
  if (!(connection.source instanceof Socket)) throw new Error('it sent bytes out of turn')
  sockets.set(connection, connection.source)
  return connection
}

async function* opened(source: Chunks, ciphers: Ciphers): AsyncGenerator<Chunk> {
  let rest: Uint8Array = new Uint8Array()
  for await (const chunk of source) {
    rest = rest.length > 0 ? Buffer.concat([rest, chunk.subarray()]) : chunk.subarray()
    while (rest.length >= LENGTH_BYTES) {
      const end = LENGTH_BYTES + (((rest[0] ?? 0) << 8) | (rest[1] ?? 0))
      if (rest.length < end) break
      yield ciphers.decrypt(rest.subarray(LENGTH_BYTES, end))
      rest = rest.subarray(end)
    }
  }
}

async function writeSealed(chunks: Chunks | [], ciphers: Ciphers, socket: Socket): Promise<void> {
  // The handshake's last message is still in the library's queues, which drain in one turn of the event loop.
  await nextTurn()
  for await (const chunk of chunks) {
    const bytes = chunk.subarray()
    for (let at = 0; at < bytes.length && socket.writable; at += PLAINTEXT_MAX_BYTES) {
      const sealed = ciphers.encrypt(bytes.subarray(at, at + PLAINTEXT_MAX_BYTES))
      const length = Uint8Array.of(sealed.length >> 8, sealed.length & 0xff)
      if (!socket.write(Buffer.concat([length, sealed.subarray()]))) await once(socket, 'drain')
    }
  }
}

/** Replaces the Noise library's method of the same name. */
async function createSecureConnection(handshake: { unwrap(): Duplex }, ciphers: Ciphers): Promise<Duplex> {
  const connection = handshake.unwrap()
  const { source, sink } = connection
  const socket = sockets.get(connection)
  if (!socket) throw new Error('the connection has no socket')
  return {
    source: opened(source, ciphers),
    sink: (chunks) => writeSealed(chunks, ciphers, socket).finally(() => sink([])),
  }
}

export function directNoise(components: NoiseComponents): ConnectionEncrypter {
  const encrypter = Object.assign(noise({ crypto: noiseCrypto })(components), { createSecureConnection })
  return {
    protocol: encrypter.protocol,
    secureInbound: (connection, options) => encrypter.secureInbound(noted(connection), options),
    secureOutbound: (connection, options) => encrypter.secureOutbound(noted(connection), options),
  }
}
