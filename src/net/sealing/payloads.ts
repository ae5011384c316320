// Seals a payload between one minion and one master. Each gives undefined unless the two are such a pair.

import { Payload, type PayloadOf, readChecked } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import { encode } from '../../value/codec.ts'
import type { AgentContext } from '../agent-context.ts'

type Services = Pick<AgentContext, 'cipher' | 'keyring' | 'membership'>

export function sealUp({ keyring, cipher }: Services, master: Key, payload: Payload): Uint8Array | undefined {
  const keys = keyring.withMaster(master)
  return keys && cipher.seal(keys.up, encode(payload))
}

export function openUp({ keyring, cipher }: Services, minion: Key, box: Uint8Array): Payload | undefined {
  const keys = keyring.withMinion(minion)
  const bytes = keys && cipher.open(keys.up, box)
  return bytes && readChecked(Payload, bytes)
}

export function sealDown(
  { keyring, cipher, membership }: Services,
  minion: Key,
  payload: Payload,
): Payload | undefined {
  const keys = keyring.withMinion(minion)
  return keys && { type: 'sealed-down', master: membership.key, box: cipher.seal(keys.down, encode(payload)) }
}

export function openDown(
  { keyring, cipher }: Services,
  { master, box }: PayloadOf<'sealed-down'>,
): Payload | undefined {
  const keys = keyring.withMaster(master)
  const bytes = keys && cipher.open(keys.down, box)
  return bytes && readChecked(Payload, bytes)
}
