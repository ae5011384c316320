// What a relay can try on sealed traffic: to change it, to pass it off as another's, or to get it sent in plain text.

import { type MessageOf, Payload, readChecked } from '../../../src/protocol/messages.ts'
import { encode } from '../../../src/value/codec.ts'
import type { Dice } from './dice.ts'
import type { Counted } from './tally.ts'
import type { VirtualWire } from './wire.ts'

type Carrier = MessageOf<'up' | 'down' | 'routed'>

function damaged(dice: Dice, bytes: Uint8Array): Uint8Array {
  const at = dice.between(0, bytes.length - 1)
  return Uint8Array.from(bytes).fill((bytes[at] ?? 0) ^ (1 << dice.between(0, 7)), at, at + 1)
}

/** Undefined for a payload that offers nothing to try. */
export function tamper(
  dice: Dice,
  message: Carrier,
  wire: VirtualWire,
): { trick: Counted; message: Carrier } | undefined {
  const payload = readChecked(Payload, message.payload)
  const swapped = (trick: Counted, other: Payload) => ({ trick, message: { ...message, payload: encode(other) } })
  switch (payload?.type) {
    case 'time-wanted':
      return swapped('seal stripped', { type: payload.type, nonce: payload.nonce, wallMs: payload.wallMs })
    case 'presence': {
      const attached = payload.attached.map((attachment) => ({ ...attachment, version: '0.1.0' }))
      return swapped('old release claimed', { ...payload, attached })
    }
    case 'sealed-down':
      return swapped('seal damaged', { ...payload, box: damaged(dice, payload.box) })
    case 'sealed-up': {
      if (message.type !== 'routed' || dice.chance(0.5))
        return swapped('seal damaged', { ...payload, box: damaged(dice, payload.box) })
      const from = dice.pick([...wire.port.wires, wire]).remote
      return { trick: 'seal misdirected', message: { ...message, from } }
    }
    default:
      return undefined
  }
}
