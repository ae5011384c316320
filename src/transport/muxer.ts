// yamux, with fewer window updates. The library answers every read with one, which doubles the packets on a link.
import { type YamuxMuxerComponents, yamux } from '@chainsafe/libp2p-yamux'
import type { Stream, StreamMuxerFactory } from '@libp2p/interface'

/** A quarter of the smallest window, so a sender never runs out while its reader keeps up. */
const UPDATE_AFTER_BYTES = 64 * 1024

export const YAMUX_OPTIONS = { enableKeepAlive: false, maxInboundStreams: 64 }

interface Windowed {
  recvWindow: number
  recvWindowCapacity: number
  sendWindowUpdate(): void
}

function isWindowed(stream: Stream): stream is Stream & Windowed {
  return 'recvWindow' in stream && 'recvWindowCapacity' in stream && 'sendWindowUpdate' in stream
}

function sparing(stream: Stream): Stream {
  if (!isWindowed(stream)) return stream
  const update = stream.sendWindowUpdate
  stream.sendWindowUpdate = () => {
    if (stream.recvWindow - stream.recvWindowCapacity >= UPDATE_AFTER_BYTES) update.call(stream)
  }
  return stream
}

export function sparingYamux(components: YamuxMuxerComponents): StreamMuxerFactory {
  const factory = yamux(YAMUX_OPTIONS)(components)
  return {
    protocol: factory.protocol,
    createStreamMuxer(init) {
      const muxer = factory.createStreamMuxer({
        ...init,
        onIncomingStream: (stream) => init?.onIncomingStream?.(sparing(stream)),
      })
      const open = muxer.newStream.bind(muxer)
      muxer.newStream = async (name) => sparing(await open(name))
      return muxer
    },
  }
}
