// Sources on the web, and the hashes that vouch for them.
import { createHash } from 'node:crypto'
import { existsSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { MusterError } from '../../../base/errors.ts'
import { limits } from '../../../base/limits.ts'
import type { FunctionContext } from '../../../modules/context.ts'
import { openSource } from '../../../modules/shared/source.ts'
import { type Chunks, writeWhole } from '../../../os/files/content.ts'
import { makeDirectories } from '../../../os/files/directories.ts'
import { algorithmOf } from '../../../os/files/hashes.ts'
import { type Content, hashOf } from './content.ts'

export interface Digest {
  algorithm: string
  hex: string
}

/** Reads `HEX` or `sha256=HEX`. */
export function parseDigest(text: string): Digest | null {
  const hex = /^(?:\w+=)?([0-9a-f]+)$/i.exec(text.trim())?.[1]?.toLowerCase() ?? ''
  const algorithm = algorithmOf(hex)
  return algorithm ? { algorithm, hex } : null
}

/** In a file such as SHA256SUMS: the hash on the line of one of `names`, or the only one. */
export function findDigest(listing: string, names: string[]): Digest | null {
  const rows = listing.split('\n').flatMap((line) => {
    const words = line.split(/[\s*()]+/)
    const digest = words.map(parseDigest).find(Boolean)
    return digest ? { digest, files: words.map((word) => basename(word)) } : []
  })
  const named = names.map((name) => rows.find(({ files }) => files.includes(basename(name)))).find(Boolean)
  return (named ?? (rows.length === 1 ? rows[0] : undefined))?.digest ?? null
}

export async function hasDigest(content: Content, { algorithm, hex }: Digest): Promise<boolean> {
  return (await hashOf(content, algorithm)) === hex
}

/** A URL for messages: without its password, and without its query, which may hold a token. */
export function shownUrl(url: string): string {
  return url.replace(/(?<=:\/\/)[^/]*@/, '').replace(/\?.*/, '')
}

export function cachePath(url: string, { settings }: FunctionContext): string {
  return join(settings.dataDir, 'cache', 'downloads', createHash('sha256').update(url).digest('hex'))
}

/** The path of a copy in the cache. A cached copy with the right hash is not fetched again. */
export async function download(url: string, digest: Digest | null, host: FunctionContext): Promise<string> {
  const path = cachePath(url, host)
  if (digest && existsSync(path) && (await hasDigest({ path }, digest))) return path
  await makeDirectories(dirname(path), 0o700)
  await writeWhole(path, bounded((await openSource(url, 'base', host)).chunks()))
  return path
}

async function* bounded(body: Chunks): AsyncGenerator<Uint8Array> {
  let sizeBytes = 0
  for await (const chunk of body) {
    sizeBytes += chunk.length
    if (sizeBytes > limits.downloadMaxBytes)
      throw new MusterError('failed', `The source is larger than ${limits.downloadMaxBytes} bytes.`)
    yield chunk
  }
}
