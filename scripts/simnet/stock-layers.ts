// TCP, Noise and yamux with muster's settings, and without its short cuts.
import { noise } from '@chainsafe/libp2p-noise'
import { yamux } from '@chainsafe/libp2p-yamux'
import { tcp } from '@libp2p/tcp'
import { TCP_OPTIONS } from '../../src/transport/connection-gate.ts'
import type { Layers } from '../../src/transport/libp2p-network.ts'
import { YAMUX_OPTIONS } from '../../src/transport/muxer.ts'
import { noiseCrypto } from '../../src/transport/noise-crypto.ts'

export const STOCK_LAYERS: Layers = {
  transports: [tcp(TCP_OPTIONS)],
  connectionEncrypters: [noise({ crypto: noiseCrypto })],
  streamMuxers: [yamux(YAMUX_OPTIONS)],
}
