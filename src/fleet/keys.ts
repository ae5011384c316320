// Ed25519 keys, digests, and the forms of a key that people and envelopes use.
import { createHash, createPrivateKey, createPublicKey, type KeyObject, sign, verify } from 'node:crypto'
import type { Key } from '../protocol/names.ts'
import { type KeyExchange, keyExchange } from './sealing.ts'

export interface Signer {
  key: Key
  sign(bytes: Uint8Array): Uint8Array
  exchange: KeyExchange
}

/** The seeded simulation swaps these signatures for cheaper ones. */
export interface Signatures {
  signer(seed: Uint8Array): Signer
  verify(key: Key, bytes: Uint8Array, signature: Uint8Array): boolean
  /** As `verify`, but off the agent's own thread. */
  verifyAside(key: Key, bytes: Uint8Array, signature: Uint8Array): Promise<boolean>
}

const PKCS8_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex')
const KEPT_KEYS_MAX = 100_000
const keyObjects = new Map<Key, KeyObject>()

function publicKeyOf(key: Key): KeyObject {
  const kept = keyObjects.get(key)
  if (kept) return kept
  if (keyObjects.size >= KEPT_KEYS_MAX) keyObjects.clear()
  const object = createPublicKey({ key: { kty: 'OKP', crv: 'Ed25519', x: key }, format: 'jwk' })
  keyObjects.set(key, object)
  return object
}

export const ed25519: Signatures = {
  signer(seed) {
    const secret = createPrivateKey({ key: Buffer.concat([PKCS8_PREFIX, seed]), format: 'der', type: 'pkcs8' })
    const key = String(secret.export({ format: 'jwk' }).x)
    return { key, sign: (bytes) => sign(null, bytes, secret), exchange: keyExchange(seed, key) }
  },

  verify: (key, bytes, signature) => verify(null, bytes, publicKeyOf(key), signature),

  verifyAside: (key, bytes, signature) =>
    new Promise((resolve) => {
      verify(null, bytes, publicKeyOf(key), signature, (error, genuine) => resolve(!error && genuine))
    }),
}

export function sha256(...parts: (string | Uint8Array)[]): Buffer {
  return parts.reduce((hash, part) => hash.update(part), createHash('sha256')).digest()
}

export const DIGEST_BYTES = 20

export function digest(...parts: (string | Uint8Array)[]): string {
  return sha256(...parts).toString('base64url', 0, DIGEST_BYTES)
}

export function fingerprint(key: Key): string {
  return sha256(Buffer.from(key, 'base64url'))
    .toString('hex')
    .replace(/(..)(?!$)/g, '$1:')
}

/** 66 bits of a key: enough that no two hosts share them by chance, nor a host another's by search. */
const SHORT_NAME_CHARS = 11

export function shortNames(keys: Key[]): string {
  return keys.map((key) => key.slice(0, SHORT_NAME_CHARS)).join('')
}

export function isNamed(key: Key, names: string): boolean {
  return placeOf(key, names) >= 0
}

/** The index of the key's short name in `names`, or -1. */
export function placeOf(key: Key, names: string): number {
  const name = key.slice(0, SHORT_NAME_CHARS)
  for (let at = names.indexOf(name); at >= 0; at = names.indexOf(name, at + 1)) {
    if (at % SHORT_NAME_CHARS === 0) return at / SHORT_NAME_CHARS
  }
  return -1
}
