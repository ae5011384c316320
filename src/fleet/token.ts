// A token is the fleet's id and a secret, from which a key follows. The roster holds that key's public half.
import { MusterError } from '../base/errors.ts'
import type { Key } from '../protocol/names.ts'
import { DIGEST_BYTES, digest, sha256 } from './keys.ts'

const PREFIX = 'mst1'
export const SECRET_BYTES = 24
const CHECK_BYTES = 4

export interface Token {
  fleet: string
  seed: Uint8Array
}

export function formatToken(fleet: string, secret: Uint8Array): string {
  const body = Buffer.concat([Buffer.from(fleet, 'base64url'), secret])
  return PREFIX + Buffer.concat([body, sha256(body).subarray(0, CHECK_BYTES)]).toString('base64url')
}

export function looksLikeToken(text: string): boolean {
  return text.trim().startsWith(PREFIX)
}

export function parseToken(text: string): Token {
  const bytes = Buffer.from(text.trim().slice(PREFIX.length), 'base64url')
  const fleet = bytes.toString('base64url', 0, DIGEST_BYTES)
  const secret = bytes.subarray(DIGEST_BYTES, DIGEST_BYTES + SECRET_BYTES)
  if (secret.length === SECRET_BYTES && formatToken(fleet, secret) === text.trim()) {
    return { fleet, seed: sha256('muster token', secret) }
  }
  throw new MusterError(
    'usage',
    'the token is malformed: it was cut short or mistyped. Copy it again, or make one on a master: muster key token',
  )
}

/** What lists and logs call a token. It gives nothing of the secret away. */
export function tokenName(key: Key): string {
  return Buffer.from(digest(key), 'base64url').toString('hex', 0, 6)
}
