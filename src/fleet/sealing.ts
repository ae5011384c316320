// Two of libsodium's constructions, on the primitives of node:crypto: `crypto_kx` for the keys that two identities
// share, and `crypto_aead_chacha20poly1305_ietf` for each message.
import * as crypto from 'node:crypto'
import { ed25519 } from '@noble/curves/ed25519'
import type { Key } from '../protocol/names.ts'

/** One key for each direction, so that no message can be turned back on its sender. */
export interface PairKeys {
  /** From the minion to the master. */
  up: Uint8Array
  down: Uint8Array
}

/** Gives the keys for a peer. `side` is what this host is to it: one host can be both to another. */
export type KeyExchange = (peer: Key, side: 'minion' | 'master') => PairKeys

/** The seeded simulation swaps this cipher for a cheaper one. */
export interface Cipher {
  /** The same key, bytes and secret `salt` give the same box. Without a salt, no two boxes are alike. */
  seal(key: Uint8Array, bytes: Uint8Array, salt?: Uint8Array): Uint8Array
  /** Undefined for a box that was changed, or sealed with another key. */
  open(key: Uint8Array, box: Uint8Array): Uint8Array | undefined
}

export const KEY_BYTES = 32
const NONCE_BYTES = 12
const TAG_BYTES = 16
/** How much longer a box is than what it holds. */
export const BOX_EXTRA_BYTES = NONCE_BYTES + TAG_BYTES

const AEAD = 'chacha20-poly1305'
const CURVE = { kty: 'OKP', crv: 'X25519' }

const toText = (bytes: Uint8Array): string => Buffer.from(bytes).toString('base64url')

/**
 * RFC 7748's map from an Ed25519 key to its X25519 key, which needs only the key's y. The library's `toMontgomery` first
 * finds x, and so takes three times as long: a master does this for every minion after each start.
 */
function exchangeKeyOf(key: Key): Uint8Array {
  const { Fp } = ed25519.Point
  const y = Fp.create(BigInt.asUintN(255, Fp.fromBytes(Buffer.from(key, 'base64url'), true)))
  return Fp.toBytes(Fp.div(Fp.add(Fp.ONE, y), Fp.sub(Fp.ONE, y)))
}

/** An identity's X25519 key follows from its Ed25519 key, so a grant vouches for both. */
export function keyExchange(seed: Uint8Array, key: Key): KeyExchange {
  let own: { point: Uint8Array; privateKey: crypto.KeyObject } | undefined
  const makeOwn = (): NonNullable<typeof own> => {
    const point = exchangeKeyOf(key)
    const jwk = { ...CURVE, x: toText(point), d: toText(ed25519.utils.toMontgomerySecret(seed)) }
    return { point, privateKey: crypto.createPrivateKey({ key: jwk, format: 'jwk' }) }
  }
  return (peer, side) => {
    own ??= makeOwn()
    const point = exchangeKeyOf(peer)
    const publicKey = crypto.createPublicKey({ key: { ...CURVE, x: toText(point) }, format: 'jwk' })
    const shared = crypto.diffieHellman({ privateKey: own.privateKey, publicKey })
    const [minion, master] = side === 'minion' ? [own.point, point] : [point, own.point]
    const keys = crypto.createHash('blake2b512').update(shared).update(minion).update(master).digest()
    return { down: keys.subarray(0, KEY_BYTES), up: keys.subarray(KEY_BYTES) }
  }
}

const ownSalt = crypto.randomBytes(24)

/** A secret with a counter in it. Drawing random bytes for each box would cost a sixth of sealing a report. */
function nextSalt(): Uint8Array {
  ownSalt.writeBigUInt64LE(BigInt.asUintN(64, ownSalt.readBigUInt64LE() + 1n))
  return ownSalt
}

export const chacha20Poly1305: Cipher = {
  // The nonce depends on the message too, since a virtual machine that is put back to a snapshot repeats its salts.
  seal(key, bytes, salt = nextSalt()) {
    const nonce = crypto.createHash('sha256').update(salt).update(bytes).digest().subarray(0, NONCE_BYTES)
    const cipher = crypto.createCipheriv(AEAD, key, nonce, { authTagLength: TAG_BYTES })
    return Buffer.concat([nonce, cipher.update(bytes), cipher.final(), cipher.getAuthTag()])
  },

  open(key, box) {
    if (box.length < BOX_EXTRA_BYTES) return undefined
    const decipher = crypto.createDecipheriv(AEAD, key, box.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES })
    decipher.setAuthTag(box.subarray(-TAG_BYTES))
    const bytes = decipher.update(box.subarray(NONCE_BYTES, -TAG_BYTES))
    try {
      decipher.final()
      return bytes
    } catch {
      return undefined
    }
  },
}

/** Derives a separate key for each label. The result reveals nothing of `key`. */
export function deriveKey(key: Uint8Array, label: string): Uint8Array {
  return crypto.createHmac('sha256', key).update(label).digest()
}
