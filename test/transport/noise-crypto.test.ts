import { pureJsCrypto } from '@chainsafe/libp2p-noise'
import { expect, test } from 'vitest'
import { noiseCrypto } from '../../src/transport/noise-crypto.ts'

const hex = (bytes) => Buffer.from(bytes.subarray()).toString('hex')

test("muster's primitives and the library's agree on a shared key", () => {
  const ours = noiseCrypto.generateX25519KeyPair()
  const theirs = pureJsCrypto.generateX25519KeyPair()
  expect(hex(noiseCrypto.generateX25519SharedKey(ours.privateKey, theirs.publicKey))).toBe(
    hex(pureJsCrypto.generateX25519SharedKey(theirs.privateKey, ours.publicKey)),
  )
})
