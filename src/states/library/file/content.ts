// What a file is to hold: bytes in memory, or a file on this host that may be too large for that.
import { createHash } from 'node:crypto'
import { closeSync, createReadStream, open, read } from 'node:fs'
import { stat } from 'node:fs/promises'
import { promisify } from 'node:util'
import { limits } from '../../../base/limits.ts'
import { readBounded } from '../../../modules/file/edit-text.ts'
import { fileText } from '../../../os/file-text.ts'
import { hashFile } from '../../../os/files/hashes.ts'

export type Content = Buffer | { path: string }

export function streamed(content: Content): Uint8Array | AsyncIterable<Uint8Array> {
  if (content instanceof Uint8Array) return content
  return { [Symbol.asyncIterator]: () => createReadStream(content.path)[Symbol.asyncIterator]() }
}

export async function bytesOf(content: Content): Promise<Buffer> {
  return content instanceof Uint8Array ? content : readBounded(content.path, limits.editedFileMaxBytes)
}

/** Refuses bytes that are not UTF-8, which would come out as other characters. `shown` names the file in the error. */
export async function utf8Of(content: Content, shown: string): Promise<string> {
  return fileText(await bytesOf(content), shown)
}

export async function sizeOf(content: Content): Promise<number> {
  return content instanceof Uint8Array ? content.length : (await stat(content.path)).size
}

export async function hashOf(content: Content, algorithm = 'sha256'): Promise<string> {
  if (content instanceof Uint8Array) return createHash(algorithm).update(content).digest('hex')
  return hashFile(content.path, algorithm)
}

const [openFile, readSome] = [promisify(open), promisify(read)]

/** Null if the file has another size. `readFile` would take twice as many turns of the thread pool. */
async function readExactly(path: string, sizeBytes: number): Promise<Buffer | null> {
  const fd = await openFile(path, 'r')
  try {
    const buffer = Buffer.allocUnsafe(sizeBytes + 1)
    let filled = 0
    do {
      const { bytesRead } = await readSome(fd, buffer, filled, buffer.length - filled, null)
      if (bytesRead === 0) break
      filled += bytesRead
    } while (filled < sizeBytes)
    return filled === sizeBytes ? buffer.subarray(0, filled) : null
  } finally {
    closeSync(fd)
  }
}

/** Whether the file at `path`, of `sizeBytes`, holds this content. */
export async function holds(path: string, sizeBytes: number, content: Content): Promise<boolean> {
  if (sizeBytes > limits.editedFileMaxBytes)
    return sizeBytes === (await sizeOf(content)) && (await hashOf({ path })) === (await hashOf(content))
  const wanted = content instanceof Uint8Array ? content : await readExactly(content.path, sizeBytes)
  return wanted?.length === sizeBytes && (await readExactly(path, sizeBytes))?.equals(wanted) === true
}
