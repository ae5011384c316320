// Seals content of any size as a series of boxes. Their order and number rest on the content's hash, which the reader checks.
import { MusterError } from '../../base/errors.ts'
import { BOX_EXTRA_BYTES, chacha20Poly1305 as cipher, deriveKey } from '../../fleet/sealing.ts'
import type { Chunks } from '../../os/files/content.ts'

/** One box fills one frame of a transfer. */
const BOX_BYTES = 64 * 1024

/** Cuts the chunks into pieces of exactly `size` bytes, but for the last. */
async function* inPieces(chunks: Chunks, size: number): Chunks {
  let rest: Uint8Array = new Uint8Array()
  for await (const chunk of chunks) {
    rest = rest.length === 0 ? chunk : Buffer.concat([rest, chunk])
    for (; rest.length >= size; rest = rest.subarray(size)) yield rest.subarray(0, size)
  }
  if (rest.length > 0) yield rest
}

/** With `repeatable`, the same content always gives the same bytes, which a relay can then cache. */
export async function* sealChunks(key: Uint8Array, chunks: Chunks, repeatable: boolean): Chunks {
  let index = 0
  for await (const piece of inPieces(chunks, BOX_BYTES - BOX_EXTRA_BYTES))
    yield cipher.seal(key, piece, repeatable ? deriveKey(key, `salt ${index++}`) : undefined)
}

export async function* openChunks(key: Uint8Array, chunks: Chunks): Chunks {
  for await (const box of inPieces(chunks, BOX_BYTES)) {
    const piece = cipher.open(key, box)
    if (!piece) throw new MusterError('failed', 'its seal is broken: it was changed on the way')
    yield piece
  }
}
