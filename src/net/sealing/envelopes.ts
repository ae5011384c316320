// Seals the arguments in an envelope to its targets, and opens them there. The master's signature goes over the result.

import { placeOf } from '../../fleet/keys.ts'
import { BOX_EXTRA_BYTES, KEY_BYTES } from '../../fleet/sealing.ts'
import { readChecked } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import { type Envelope, SealedPart, type SiteKey } from '../../protocol/statements.ts'
import { encode } from '../../value/codec.ts'
import type { AgentContext } from '../agent-context.ts'
import { advance } from './site-keys.ts'

type Services = Pick<AgentContext, 'cipher' | 'keyring' | 'membership' | 'random'>

const WRAPPED_BYTES = KEY_BYTES + BOX_EXTRA_BYTES

type Lock = Omit<NonNullable<Envelope['sealed']>, 'box'>

/** The boot id is sealed too, so a minion that predates sealing takes the envelope for a stale one, and ignores it. */
function seal({ cipher }: Services, envelope: Envelope, key: Uint8Array, lock: Lock): Envelope {
  const { boot, calls, user } = envelope
  const box = cipher.seal(key, encode({ boot, calls, user } satisfies SealedPart))
  return { ...envelope, boot: '', calls: [], user: '', sealed: { ...lock, box } }
}

export function sealToSite(host: Services, envelope: Envelope, { series, step, key }: SiteKey): Envelope {
  return seal(host, envelope, key, { site: { series, step } })
}

/** `targets` are in the order in which the envelope names them. */
export function sealToEach(host: Services, envelope: Envelope, targets: Key[]): Envelope {
  const key = host.random(KEY_BYTES)
  const wrap = (target: Key): Uint8Array => {
    const keys = host.keyring.withMinion(target)
    return keys ? host.cipher.seal(keys.down, key) : new Uint8Array(WRAPPED_BYTES)
  }
  return seal(host, envelope, key, { wrapped: Buffer.concat(targets.map(wrap)) })
}

/** The envelope as it was before it was sealed. Undefined if this host lacks the key. */
export function openEnvelope(host: Services, envelope: Envelope, master: Key, siteKey?: SiteKey): Envelope | undefined {
  const { sealed, ...rest } = envelope
  if (!sealed) return envelope
  const { site, wrapped, box } = sealed
  const follows = site && siteKey?.series === site.series && siteKey.step <= site.step
  const key = follows ? advance(siteKey, site.step).key : wrapped && unwrap(host, wrapped, envelope.targets, master)
  const bytes = key?.length === KEY_BYTES ? host.cipher.open(key, box) : undefined
  const part = bytes && readChecked(SealedPart, bytes)
  return part && { ...rest, ...part }
}

function unwrap({ keyring, cipher, membership }: Services, wrapped: Uint8Array, targets: string, master: Key) {
  const keys = keyring.withMaster(master)
  const at = placeOf(membership.key, targets) * WRAPPED_BYTES
  return keys && cipher.open(keys.down, wrapped.subarray(at, at + WRAPPED_BYTES))
}
