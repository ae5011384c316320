import fc from 'fast-check'
import { expect, test } from 'vitest'
import { ed25519 } from '../../src/fleet/keys.ts'
import { chacha20Poly1305 as cipher } from '../../src/fleet/sealing.ts'
import { openChunks, sealChunks } from '../../src/net/bulk/sealed-chunks.ts'

const [minion, master] = [1, 2].map((byte) => ed25519.signer(new Uint8Array(32).fill(byte)))
const keys = minion.exchange(master.key, 'minion')
const hex = (bytes) => Buffer.from(bytes).toString('hex')

async function* cut(bytes, size) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size)
}

async function whole(chunks) {
  const pieces = []
  for await (const chunk of chunks) pieces.push(chunk)
  return Buffer.concat(pieces)
}

test('both ends get the keys that libsodium derives from the same seeds, and open its boxes', () => {
  expect(hex(keys.up)).toBe('2f9c2f944f504caf772db17affc91e3ba8886a806ba53ab37881d15c042f3410')
  expect(hex(keys.down)).toBe('4081524abf55a75021ebd5e98e08552fb2bd26315c40e563b74e64abff1be442')
  expect(master.exchange(minion.key, 'master')).toEqual(keys)
  const box = Buffer.from('0303030303030303030303035cddc45b76956e970d44312c6955f66ebd7a5c156b', 'hex')
  expect(String(cipher.open(keys.up, box))).toBe('hello')
})

test('two hosts that are each a master of the other share four different keys', () => {
  const reversed = minion.exchange(master.key, 'master')
  expect(new Set([keys.up, keys.down, reversed.up, reversed.down].map(hex)).size).toBe(4)
})

test('a box opens only whole, and with its own key', () => {
  const property = fc.property(fc.uint8Array(), fc.nat(), (bytes, place) => {
    const box = cipher.seal(keys.up, bytes)
    const at = place % box.length
    expect(hex(cipher.open(keys.up, box))).toBe(hex(bytes))
    expect(cipher.open(keys.down, box)).toBeUndefined()
    expect(cipher.open(keys.up, box.subarray(0, at))).toBeUndefined()
    expect(cipher.open(keys.up, Buffer.from(box).fill(box[at] ^ 1, at, at + 1))).toBeUndefined()
  })
  fc.assert(property, { seed: 1 })
})

test('two messages never share a nonce, even where the salt repeats', () => {
  expect(hex(cipher.seal(keys.up, Buffer.from('one')))).not.toBe(hex(cipher.seal(keys.up, Buffer.from('one'))))
  const salt = new Uint8Array(16)
  const nonce = (text) => hex(cipher.seal(keys.up, Buffer.from(text), salt).subarray(0, 12))
  expect(nonce('one')).not.toBe(nonce('two'))
})

test.each([0, 1, 65_507, 65_508, 65_509, 200_000])('%i bytes are sealed alike however they are read', async (size) => {
  const bytes = Buffer.alloc(size, 'content')
  const sealed = await whole(sealChunks(keys.down, cut(bytes, 999), true))
  expect((await whole(sealChunks(keys.down, cut(bytes, 2 ** 18), true))).equals(sealed)).toBe(true)
  expect(sealed.includes('content')).toBe(false)
  expect((await whole(openChunks(keys.down, cut(sealed, 7777)))).equals(bytes)).toBe(true)
  if (size > 0) await expect(whole(openChunks(keys.up, cut(sealed, 7777)))).rejects.toThrow(/seal is broken/)
})
