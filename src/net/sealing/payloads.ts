// Seals a payload between one minion and one master. Each gives undefined unless the two are such a pair.

import { Payload, type PayloadOf, readChecked } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import { encode } from '../../value/codec.ts'
import type { AgentContext } from '../agent-context.ts'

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
