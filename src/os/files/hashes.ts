// The hashes by which Salt's functions and states vouch for a file.
import { createHash } from 'node:crypto'
import { createReadStream } from 'node:fs'

export const HASHES = ['md5', 'sha1', 'sha224', 'sha256', 'sha384', 'sha512'] as const

/** Tells the algorithm from a digest's length, which differs for each. */
export function algorithmOf(hex: string): string | undefined {
  return HASHES.find((name) => createHash(name).digest('hex').length === hex.length)
}

export async function hashFile(path: string, algorithm: string, signal?: AbortSignal): Promise<string> {
  const hash = createHash(algorithm)
  for await (const chunk of createReadStream(path, { signal })) hash.update(chunk)
  return hash.digest('hex')
}
