// Masks output that lies on the disk.
import { createReadStream, createWriteStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { pipeline } from 'node:stream/promises'
import type { LargeString, Spool } from '../os/processes/spool.ts'
import type { Masker } from './masker.ts'
import { MASK } from './spans.ts'
import { MaskedStream } from './stream.ts'

/** As Latin-1 each byte is a character, so that bytes which are no secret come through whatever they encode. */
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

/** Makes `part` stand for a masked copy, if it holds a secret. Says whether it did. */
export async function maskLarge(part: LargeString, masker: Masker, spool: Spool): Promise<boolean> {
  if (!(await holdsSecret(part, masker))) return false
  const path = spool.scratchPath()
  await pipeline(maskedPieces(part, masker), createWriteStream(path, { mode: 0o600, encoding: 'latin1' }))
  Object.assign(part, { size: (await stat(path)).size, chunks: () => createReadStream(path) })
  return true
}
