// The control socket's framing: four bytes of length, then that much CBOR.

import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { decode, encode } from '../../value/codec.ts'

const HEADER_BYTES = 4

export function frame(message: unknown): Buffer {
  const body = encode(message)
  const header = Buffer.alloc(HEADER_BYTES)
  header.writeUInt32BE(checked(body.length))
  return Buffer.concat([header, body])
}

/** Ends quietly where the source does, even within a frame. */
export async function* readFrames(source: AsyncIterable<Buffer>, maxBytes?: number): AsyncGenerator<unknown> {
  let chunks: Buffer[] = []
  let heldBytes = 0
  let neededBytes = HEADER_BYTES
  for await (const chunk of source) {
    chunks.push(chunk)
    heldBytes += chunk.length
    if (heldBytes < neededBytes) continue
    let rest = Buffer.concat(chunks)
    for (;;) {
      neededBytes = HEADER_BYTES + (rest.length < HEADER_BYTES ? 0 : checked(rest.readUInt32BE(), maxBytes))
      if (rest.length < neededBytes) break
      yield decode(rest.subarray(HEADER_BYTES, neededBytes))
      rest = rest.subarray(neededBytes)
    }
    chunks = [rest]
    heldBytes = rest.length
  }
}

function checked(length: number, maxBytes: number = limits.controlFrameMaxBytes): number {
  if (length <= maxBytes) return length
  throw new MusterError('failed', `a message of ${length} bytes is over the limit of ${maxBytes}.`)
}
