// Where a function's `source` leads: the file server, the web, or this host's own disk.
import { stat } from 'node:fs/promises'
import { basename, posix } from 'node:path'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { readWithin } from '../../base/read-within.ts'
import { type Chunks, chunksOf, verified } from '../../os/files/content.ts'
import { noSuchFile, parseSaltUrl } from '../../protocol/files.ts'
import type { FunctionContext } from '../context.ts'

export interface Source {
  /** Each call reads from the start. */
  chunks(): Chunks
}

/** Throws if a file is missing. A web address is not asked until it is read. */
export async function openSource(url: string, saltenv: string, { files, signal }: FunctionContext): Promise<Source> {
  const served = parseSaltUrl(url, saltenv)
  if (served) {
    const file = await files.fetch(served.path, served.saltenv)
    if (!file) throw noSuchFile(served.path, served.saltenv)
    return { chunks: () => verified(chunksOf(file.local, signal), file) }
  }
  if (isWebAddress(url)) return { chunks: () => download(url, signal) }
  const path = url.replace(/^file:\/\//i, '')
  const [scheme] = /^\w+:\/\//.exec(path) ?? []
  if (scheme) throw new MusterError('usage', `muster cannot read ${scheme}. Use salt://, http://, https:// or a path.`)
  if (!(await stat(path)).isFile()) throw new MusterError('failed', `${path} is not a regular file.`)
  return { chunks: () => chunksOf(path, signal) }
}

export function isWebAddress(url: string): boolean {
  return /^https?:\/\//i.test(url)
}

/** The last part of a source's path. */
export function nameOf(url: string): string {
  if (isWebAddress(url)) return (URL.canParse(url) && posix.basename(new URL(url).pathname)) || 'index.html'
  return basename(parseSaltUrl(url)?.path ?? url)
}

export async function readSource(url: string, saltenv: string, context: FunctionContext): Promise<Buffer> {
  const source = await openSource(url, saltenv, context)
  const bytes = await readWithin(source.chunks(), limits.editedFileMaxBytes)
  if (bytes) return bytes
  throw new MusterError('failed', `The file is past the ${limits.editedFileMaxBytes} bytes that are read into memory.`)
}

async function* download(address: string, signal: AbortSignal): Chunks {
  // An agent that never reads from the web does not load HTTP and TLS.
  yield* (await import('../../net/http/download.ts')).download(address, signal)
}
