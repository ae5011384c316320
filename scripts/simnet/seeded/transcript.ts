// Puts messages and rows into the few words that a transcript has room for.

import { readStatement } from '../../../src/fleet/signing.ts'
import { type Message, Payload, readChecked } from '../../../src/protocol/messages.ts'
import type { Report } from '../../../src/protocol/statements.ts'
import { peek } from './cipher.ts'

export function describeMessage(message: Message): string {
  if (message.type === 'goodbye') return `goodbye (${message.text})`
  if (message.type === 'masters') return `${message.masters.length} masters in reach`
  if (message.type === 'changes') return `changes to ${[...new Set(message.changes.map(({ jid }) => jid))].join(', ')}`
  const payload = 'payload' in message ? readChecked(Payload, message.payload) : undefined
  try {
    return payload ? `${message.type} ${describePayload(payload)}` : message.type
  } catch {
    return `${message.type} noise`
  }
}

export function describeOutcome({ outcome, reason }: { outcome: string } & Pick<Report, 'reason'>): string {
  return reason === null ? outcome : `${outcome} (${reason})`
}

function describePayload(payload: Payload): string {
  switch (payload.type) {
    case 'offer': {
      const { jid, cancel, probe } = readStatement('envelope', payload.signed)
      return `${cancel ? 'cancel' : probe ? 'probe' : 'offer'} ${jid}`
    }
    case 'report': {
      const report = readStatement('report', payload.signed)
      return `report ${report.jid} ${describeOutcome(report)}`
    }
    case 'sealed-up':
    case 'sealed-down': {
      const inner = readChecked(Payload, peek(payload.box))
      return `sealed ${inner ? describePayload(inner) : 'noise'}`
    }
    case 'ack':
      return `ack ${readStatement('ack', payload.signed).jid}`
    case 'census':
      return `census ${payload.id}`
    case 'presence':
      return `presence ${payload.census} #${payload.serial}: ${payload.attached.length} here, ${payload.departed.length} gone`
    default:
      return payload.type
  }
}
