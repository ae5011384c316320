import type { Key } from '../protocol/names.ts'
import { digest } from './keys.ts'
import type { VerifiedRecord } from './roster.ts'

/**
 * What a member shows in its first bytes, to get its handshake ahead of strangers'. It proves nothing and opens nothing.
 * It is a piece of its grant's signature, which no one can guess who has not seen that grant.
 */
export function passOf({ signed }: VerifiedRecord): string {
  return Buffer.from(signed.signature.subarray(0, 12)).toString('base64url')
}

/** What a host with no grant shows instead, by the key of its token if it has one. It gets turns apart from a flood's. */
export function newcomerPass(token: Key | null): string {
  return token === null ? 'new' : digest(`muster pass ${token}`)
}
