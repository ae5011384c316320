// Noise's primitives, with a quicker key exchange. The library's own import each X25519 key as DER, which OpenSSL takes
// a millisecond or two to decode: a quarter of all that it costs to admit a minion.
import * as crypto from 'node:crypto'
import type { ICryptoInterface } from '@chainsafe/libp2p-noise'
import { defaultCrypto } from '@chainsafe/libp2p-noise/crypto'

const CURVE = { kty: 'OKP', crv: 'X25519' }

/** The key objects of the pairs that were generated here, by the bytes of the private key. */
const secrets = new WeakMap<object, crypto.KeyObject>()

function publicKeyOf(bytes: Uint8Array): crypto.KeyObject {
  return crypto.createPublicKey({ key: { ...CURVE, x: Buffer.from(bytes).toString('base64url') }, format: 'jwk' })
}

export const noiseCrypto: ICryptoInterface = {
  ...defaultCrypto,

  generateX25519KeyPair() {
    const { publicKey, privateKey } = crypto.generateKeyPairSync('x25519')
    // Not as a JWK: Node.js 20 can deadlock on that export of a key which it has just generated.
    const pair = {
      publicKey: publicKey.export({ type: 'spki', format: 'der' }).subarray(-32),
      privateKey: privateKey.export({ type: 'pkcs8', format: 'der' }).subarray(-32),
    }
    secrets.set(pair.privateKey, privateKey)
    return pair
  },

  generateX25519SharedKey(privateKey, publicKey) {
    const secret = secrets.get(privateKey)
    if (!secret) return defaultCrypto.generateX25519SharedKey(privateKey, publicKey)
    return crypto.diffieHellman({ privateKey: secret, publicKey: publicKeyOf(publicKey.subarray()) })
  },
}
