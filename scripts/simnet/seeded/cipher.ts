import { BOX_EXTRA_BYTES, type Cipher } from '../../../src/fleet/sealing.ts'
import { checksum } from './signatures.ts'

const MASK = 0x5a

function masked(bytes: Uint8Array): Uint8Array {
  const result = new Uint8Array(bytes.length)
  for (let at = 0; at < bytes.length; at++) result[at] = (bytes[at] ?? 0) ^ MASK
  return result
}

function tagOf(key: Uint8Array, bytes: Uint8Array): Uint8Array {
  const tag = new Uint8Array(BOX_EXTRA_BYTES)
  tag.set(checksum(String.fromCharCode(...key.subarray(0, 8)), bytes))
  return tag
}

/** What a box holds, for the harness. An agent needs the key. */
export function peek(box: Uint8Array): Uint8Array {
  return masked(box.subarray(BOX_EXTRA_BYTES))
}

/** Anyone could break it, but it hides every word, and shows a changed box or a wrong key. */
export const cheapCipher: Cipher = {
  seal: (key, bytes) => Buffer.concat([tagOf(key, bytes), masked(bytes)]),
  open(key, box) {
    const bytes = peek(box)
    return Buffer.compare(tagOf(key, bytes), box.subarray(0, BOX_EXTRA_BYTES)) === 0 ? bytes : undefined
  },
}
