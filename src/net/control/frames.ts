// The control socket's framing: four bytes of length, then that much CBOR.

import { decode as splitFrames } from 'it-length-prefixed'
import type { Uint8ArrayList } from 'uint8arraylist'
import { codeOf, MusterError } from '../../base/errors.ts'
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
  const readLength = (held: Uint8ArrayList) => checked(held.getUint32(0), maxBytes)
  const lengthDecoder = Object.assign(readLength, { bytes: HEADER_BYTES })
  try {
    for await (const body of splitFrames(source, { lengthDecoder, maxDataLength: Infinity }))
      yield decode(body.subarray())
  } catch (error) {
    if (codeOf(error) !== 'ERR_UNEXPECTED_EOF') throw error
  }
}

function checked(length: number, maxBytes: number = limits.controlFrameMaxBytes): number {
  if (length <= maxBytes) return length
  throw new MusterError('failed', `a message of ${length} bytes is over the limit of ${maxBytes}.`)
}
