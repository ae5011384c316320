// Noise's primitives, all from node:crypto. The library's own import each X25519 key as DER, which OpenSSL takes
// a millisecond or two to decode: a quarter of all that it costs to admit a minion.
import * as crypto from 'node:crypto'
import { type ICryptoInterface, pureJsCrypto } from '@chainsafe/libp2p-noise'

const CIPHER = 'chacha20-poly1305'
const TAG_BYTES = 16
const CURVE = { kty: 'OKP', crv: 'X25519' }

/** By the bytes of a private key that was made here. */
const secrets = new WeakMap<object, crypto.KeyObject>()

function publicKeyOf(bytes: Uint8Array): crypto.KeyObject {
  return crypto.createPublicKey({ key: { ...CURVE, x: Buffer.from(bytes).toString('base64url') }, format: 'jwk' })
}

export const noiseCrypto: ICryptoInterface = {
  ...pureJsCrypto,

  hashSHA256: (data) => crypto.createHash('sha256').update(data.subarray()).digest(),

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
    if (!secret) return pureJsCrypto.generateX25519SharedKey(privateKey, publicKey)
    return crypto.diffieHellman({ privateKey: secret, publicKey: publicKeyOf(publicKey.subarray()) })
  },

  chaCha20Poly1305Encrypt(plaintext, nonce, ad, key) {
    const cipher = crypto.createCipheriv(CIPHER, key, nonce, { authTagLength: TAG_BYTES })
    if (ad.length > 0) cipher.setAAD(ad, { plaintextLength: plaintext.length })
    return Buffer.concat([cipher.update(plaintext.subarray()), cipher.final(), cipher.getAuthTag()])
  },

  chaCha20Poly1305Decrypt(ciphertext, nonce, ad, key) {
    const bytes = ciphertext.subarray()
    const sealed = bytes.subarray(0, -TAG_BYTES)
    const decipher = crypto.createDecipheriv(CIPHER, key, nonce, { authTagLength: TAG_BYTES })
    if (ad.length > 0) decipher.setAAD(ad, { plaintextLength: sealed.length })
    decipher.setAuthTag(bytes.subarray(-TAG_BYTES))
    const plaintext = decipher.update(sealed)
    decipher.final()
    return plaintext
  },
}
