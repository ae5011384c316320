// Files of any size, known by their hash, and never held whole.
import { createHash, randomUUID } from 'node:crypto'
import { createReadStream, createWriteStream } from 'node:fs'
import { open, rename, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { MusterError } from '../../base/errors.ts'
import type { Content } from '../../protocol/names.ts'
import { makeDirectories } from './directories.ts'

export type Chunks = AsyncIterable<Uint8Array>

export const DRAFT_PREFIX = '.muster-'

/** Each read and write is a trip to another thread, which on a busy host costs more than the bytes do. */
export const READ_BYTES = 256 * 1024
const WRITE_BYTES = 1024 * 1024

class WrongContent extends MusterError {
  constructor() {
    super('failed', 'the file does not match its hash: it changed while it was read, or was damaged')
  }
}

export async function* chunksOf(path: string, signal?: AbortSignal): Chunks {
  yield* createReadStream(path, { highWaterMark: READ_BYTES, signal })
}

/** The first `size` bytes: a file that has only grown since it was hashed, as a log does, still matches. */
export async function* prefixChunksOf(path: string, size: number): Chunks {
  if (size > 0) yield* createReadStream(path, { end: size - 1, highWaterMark: READ_BYTES })
}

/** Passes chunks on. Once they have ended, `content` gives their hash and size. */
export function measured(source: Chunks): { chunks: Chunks; content(): Content } {
  const hash = createHash('sha256')
  let size = 0
  async function* chunks(): Chunks {
    for await (const chunk of source) {
      hash.update(chunk)
      size += chunk.length
      yield chunk
    }
  }
  return { chunks: chunks(), content: () => ({ hash: hash.copy().digest('hex'), size }) }
}

export async function contentOf(source: Chunks): Promise<Content> {
  const { chunks, content } = measured(source)
  for await (const _ of chunks);
  return content()
}

/** Passes on at most the expected size, and throws at the end unless hash and size match. */
export async function* verified(source: Chunks, expected: Content): Chunks {
  const { chunks, content } = measured(source)
  let size = 0
  for await (const chunk of chunks) {
    size += chunk.length
    if (size > expected.size) throw new WrongContent()
    yield chunk
  }
  if (size !== expected.size || content().hash !== expected.hash) throw new WrongContent()
}

/** Writes a private file of the agent's. It appears whole or not at all, and is on the disk when this resolves. */
export async function writeDurably(path: string, chunks: Chunks): Promise<void> {
  const dir = dirname(path)
  const made = await makeDirectories(dir, 0o700)
  await writeWhole(path, chunks)
  await syncDirectory(dir)
  if (made) await syncDirectory(dirname(made))
}

/** A new name in the same directory, for what is to be renamed to `path` once it is whole. */
export function draftOf(path: string): string {
  return join(dirname(path), DRAFT_PREFIX + randomUUID())
}

/** Writes a private file into a directory that exists. It appears whole or not at all. */
export async function writeWhole(path: string, chunks: Chunks): Promise<void> {
  const draft = draftOf(path)
  try {
    // The file is made here, since a stream could make it after a failure has already removed it.
    const file = await open(draft, 'wx', 0o600)
    await pipeline(chunks, createWriteStream(draft, { flags: 'r+', highWaterMark: WRITE_BYTES }))
      .then(() => file.sync())
      .finally(() => file.close())
    await rename(draft, path)
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {})
    throw error
  }
}

async function syncDirectory(dir: string): Promise<void> {
  if (process.platform === 'win32') return
  const handle = await open(dir)
  await handle.sync().finally(() => handle.close())
}
