// What a file is to hold: bytes in memory, or a file on this host that may be too large for that.
import { isUtf8 } from 'node:buffer'
import { createHash } from 'node:crypto'
import { createReadStream } from 'node:fs'
import { readFile, stat } from 'node:fs/promises'
import { MusterError } from '../../../core/errors.ts'
import { limits } from '../../../core/limits.ts'
import { readBounded } from '../../../modules/file/edit-text.ts'
import { hashFile } from '../../../modules/host/hashes.ts'

export type Content = Buffer | { path: string }

export function streamed(content: Content): Uint8Array | AsyncIterable<Uint8Array> {
  if (content instanceof Uint8Array) return content
  return { [Symbol.asyncIterator]: () => createReadStream(content.path)[Symbol.asyncIterator]() }
}

export async function bytesOf(content: Content): Promise<Buffer> {
  return content instanceof Uint8Array ? content : readBounded(content.path, limits.editedFileMaxBytes)
}

/** Refuses other bytes, which would come out as other characters. `shown` names the file in the error. */
export async function utf8Of(content: Content, shown: string): Promise<string> {
  const bytes = await bytesOf(content)
  if (isUtf8(bytes)) return bytes.toString()
  const line =
    bytes
      .toString('latin1')
      .split('\n')
      .findIndex((each) => !isUtf8(Buffer.from(each, 'latin1'))) + 1
  throw new MusterError('failed', `Line ${line} of ${shown} is not UTF-8. Convert the file, as with iconv.`)
}

export async function sizeOf(content: Content): Promise<number> {
  return content instanceof Uint8Array ? content.length : (await stat(content.path)).size
}

export async function hashOf(content: Content, algorithm = 'sha256'): Promise<string> {
  if (content instanceof Uint8Array) return createHash(algorithm).update(content).digest('hex')
  return hashFile(content.path, algorithm)
}

/** Whether the file at `path`, of `sizeBytes`, holds this content. */
export async function holds(path: string, sizeBytes: number, content: Content): Promise<boolean> {
  if (sizeBytes !== (await sizeOf(content))) return false
  if (sizeBytes > limits.editedFileMaxBytes) return (await hashOf({ path })) === (await hashOf(content))
  return (await readFile(path)).equals(content instanceof Uint8Array ? content : await readFile(content.path))
}
