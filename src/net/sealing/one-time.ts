// Seals bytes so that only the host that asked for them can read them: X25519, HKDF and AES-GCM.
// Both keys serve once. They travel in a signed ask and a signed answer, which ties them to the two hosts.
import {
  createCipheriv,
  createDecipheriv,
  createPrivateKey,
  createPublicKey,
  diffieHellman,
  generateKeyPairSync,
  hkdfSync,
  type KeyObject,
} from 'node:crypto'
import type { Key } from '../../protocol/names.ts'

export interface Sealed {
  sealedBy: Key
  sealed: Uint8Array
}

const CIPHER = 'aes-256-gcm'
const TAG_BYTES = 16
/** A cipher key seals one message, so its nonce can be fixed. */
const NONCE = new Uint8Array(12)

const PKCS8_PREFIX = Buffer.from('302e020100300506032b656e04220420', 'hex')

function pairFrom(seed: string): { publicKey: KeyObject; privateKey: KeyObject } {
  const key = Buffer.concat([PKCS8_PREFIX, new Uint8Array(hkdfSync('sha256', seed, '', 'muster answer', 32))])
  const privateKey = createPrivateKey({ key, format: 'der', type: 'pkcs8' })
  return { publicKey: createPublicKey(privateKey), privateKey }
}

function keyPair(seed?: string): { key: Key; secret: KeyObject } {
  const { publicKey, privateKey } = seed === undefined ? generateKeyPairSync('x25519') : pairFrom(seed)
  return {
    key: publicKey.export({ format: 'der', type: 'spki' }).subarray(-32).toString('base64url'),
    secret: privateKey,
  }
}

function cipherKey(secret: KeyObject, other: Key, context: string): Uint8Array {
  const publicKey = createPublicKey({ key: { kty: 'OKP', crv: 'X25519', x: other }, format: 'jwk' })
  return new Uint8Array(
    hkdfSync('sha256', diffieHellman({ privateKey: secret, publicKey }), context, 'muster pillar', 32),
  )
}

export function seal(bytes: Uint8Array, sealTo: Key): Sealed {
  const { key, secret } = keyPair()
  const cipher = createCipheriv(CIPHER, cipherKey(secret, sealTo, sealTo + key), NONCE)
  return { sealedBy: key, sealed: Buffer.concat([cipher.update(bytes), cipher.final(), cipher.getAuthTag()]) }
}

/** `unseal` throws on bytes that were changed, or sealed to another key. The same `seed` gives the same key. */
export function oneTimeKey(seed?: string): { key: Key; unseal(message: Sealed): Uint8Array } {
  const { key, secret } = keyPair(seed)
  return {
    key,
    unseal({ sealedBy, sealed }) {
      const decipher = createDecipheriv(CIPHER, cipherKey(secret, sealedBy, key + sealedBy), NONCE, {
        authTagLength: TAG_BYTES,
      })
      decipher.setAuthTag(sealed.subarray(-TAG_BYTES))
      return Buffer.concat([decipher.update(sealed.subarray(0, -TAG_BYTES)), decipher.final()])
    },
  }
}
