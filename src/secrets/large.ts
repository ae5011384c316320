// Masks output that lies on the disk.
import { createReadStream, createWriteStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { pipeline } from 'node:stream/promises'
import type { LargeString, Spool } from '../os/processes/spool.ts'
import type { Masker } from './masker.ts'
import { MASK } from './spans.ts'
import { MaskedStream } from './stream.ts'

/** Read as Latin-1, where each byte is one character, so that all other bytes pass through unchanged. */
async function* maskedPieces(part: LargeString, masker: Masker): AsyncIterable<string> {
  const stream = new MaskedStream(masker)
  for await (const chunk of part.chunks())
    yield stream.push(Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length).toString('latin1'))
  yield stream.end()
}

async function holdsSecret(part: LargeString, masker: Masker): Promise<boolean> {
  for await (const piece of maskedPieces(part, masker)) if (piece.includes(MASK)) return true
  return false
}

/** Points `part` at a masked copy if it holds a secret, and returns whether it did. */
export async function maskLarge(part: LargeString, masker: Masker, spool: Spool): Promise<boolean> {
  if (!(await holdsSecret(part, masker))) return false
  const path = spool.scratchPath()
  await pipeline(maskedPieces(part, masker), createWriteStream(path, { mode: 0o600, encoding: 'latin1' }))
  Object.assign(part, { size: (await stat(path)).size, chunks: () => createReadStream(path) })
  return true
}
