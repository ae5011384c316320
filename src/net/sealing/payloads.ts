// Seals a payload between one minion and one master. Each gives undefined unless the two are such a pair.

import { Payload, type PayloadOf, readChecked } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import { encode } from '../../value/codec.ts'
import type { AgentContext } from '../agent-context.ts'

/** All of an encoded `sealed-up` with a box of 24 to 255 bytes, up to the byte that gives the box's length. */
const SMALL_BOX = Buffer.from(encode({ type: 'sealed-up', box: new Uint8Array(255) }).subarray(0, -256))

/** As `readChecked`. Most payloads are a report in a small box, and decoding that wrapper would cost a tenth of taking it. */
export function readUpward(bytes: Uint8Array): Payload | undefined {
  const at = SMALL_BOX.length
  const isSmallBox = bytes[at] === bytes.length - at - 1 && SMALL_BOX.compare(bytes, 0, at) === 0
  return isSmallBox ? { type: 'sealed-up', box: bytes.subarray(at + 1) } : readChecked(Payload, bytes)
}

export function sealUp({ keyring, cipher }: AgentContext, master: Key, payload: Payload): Uint8Array | undefined {
  const keys = keyring.withMaster(master)
  return keys && cipher.seal(keys.up, encode(payload))
}

export function openUp({ keyring, cipher }: AgentContext, minion: Key, box: Uint8Array): Payload | undefined {
  const keys = keyring.withMinion(minion)
  const bytes = keys && cipher.open(keys.up, box)
  return bytes && readChecked(Payload, bytes)
}

export function sealDown(
  { keyring, cipher, membership }: AgentContext,
  minion: Key,
  payload: Payload,
): Payload | undefined {
  const keys = keyring.withMinion(minion)
  return keys && { type: 'sealed-down', master: membership.key, box: cipher.seal(keys.down, encode(payload)) }
}

export function openDown(
  { keyring, cipher }: AgentContext,
  { master, box }: PayloadOf<'sealed-down'>,
): Payload | undefined {
  const keys = keyring.withMaster(master)
  const bytes = keys && cipher.open(keys.down, box)
  return bytes && readChecked(Payload, bytes)
}
