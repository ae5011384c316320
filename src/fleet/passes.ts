import type { Key } from '../protocol/names.ts'
import { digest } from './keys.ts'
import type { VerifiedRecord } from './roster.ts'

/**
 * A pass is what a member shows in its first bytes, to get its handshake ahead of strangers'. It authorises nothing. It
 * is a piece of the grant's signature, which no one can guess who has not seen that grant.
 */
export function passOf({ signed }: VerifiedRecord): string {
  return Buffer.from(signed.signature.subarray(0, 12)).toString('base64url')
}

/** The pass of a host with no grant, made from its token's key if it has one. It queues apart from a flood. */
export function newcomerPass(token: Key | null): string {
  return token === null ? 'new' : digest(`muster pass ${token}`)
}
