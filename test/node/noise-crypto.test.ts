import { pureJsCrypto } from '@chainsafe/libp2p-noise'
import { expect, test } from 'vitest'
import { noiseCrypto } from '../../src/node/transport/noise-crypto.ts'

const hex = (bytes) => Buffer.from(bytes.subarray()).toString('hex')

test("muster's primitives and the library's agree on a shared key", () => {
  const ours = noiseCrypto.generateX25519KeyPair()
  const theirs = pureJsCrypto.generateX25519KeyPair()
  expect(hex(noiseCrypto.generateX25519SharedKey(ours.privateKey, theirs.publicKey))).toBe(
    hex(pureJsCrypto.generateX25519SharedKey(theirs.privateKey, ours.publicKey)),
  )
})

test('they seal alike, and a changed frame does not open', () => {
  const [text, nonce, ad, key] = [Buffer.from('a frame'), Buffer.alloc(12, 1), Buffer.from('ad'), Buffer.alloc(32, 2)]
  const sealed = noiseCrypto.chaCha20Poly1305Encrypt(text, nonce, ad, key)
  expect(hex(sealed)).toBe(hex(pureJsCrypto.chaCha20Poly1305Encrypt(text, nonce, ad, key)))
  expect(hex(noiseCrypto.chaCha20Poly1305Decrypt(sealed, nonce, ad, key))).toBe(hex(text))
  sealed[0] ^= 1
  expect(() => noiseCrypto.chaCha20Poly1305Decrypt(sealed, nonce, ad, key)).toThrow(/authenticate/)
})
