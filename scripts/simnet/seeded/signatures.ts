import { type Signatures, sha256 } from '../../../src/fleet/keys.ts'
import type { KeyExchange } from '../../../src/fleet/sealing.ts'
import type { Key } from '../../../src/protocol/names.ts'

/** FNV-1a of the key and the bytes. Anyone could forge it, but it tells signers and statements apart. */
export function checksum(key: Key, bytes: Uint8Array): Uint8Array {
  let hash = 0x811c9dc5
  for (let at = 0; at < 8; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193)
  for (let at = 0; at < bytes.length; at++) hash = Math.imul(hash ^ (bytes[at] ?? 0), 0x01000193)
  return Uint8Array.of(hash, hash >> 8, hash >> 16, hash >> 24)
}

function cheapExchange(own: Key): KeyExchange {
  return (peer, side) => {
    const pair = side === 'minion' ? own + peer : peer + own
    return { up: sha256('up', pair), down: sha256('down', pair) }
  }
}

export const cheapSignatures: Signatures = {
  signer(seed) {
    const key = Buffer.concat([seed], 32).toString('base64url')
    return { key, sign: (bytes) => checksum(key, bytes), exchange: cheapExchange(key) }
  },
  verify: (key, bytes, signature) => checksum(key, bytes).every((byte, at) => byte === signature[at]),
  verifyAside: async (key, bytes, signature) => cheapSignatures.verify(key, bytes, signature),
}
