// How a master or relay proves its fleet to a host that is in none yet.
import type { MessageOf } from '../protocol/messages.ts'
import type { Key } from '../protocol/names.ts'
import { isHub } from './authority.ts'
import type { Signatures } from './keys.ts'
import { Roster } from './roster.ts'
import { digestOf, NO_FLEET, verifyStatement } from './signing.ts'

type Credentials = Omit<MessageOf<'credentials'>, 'type'>

/** Includes every master's grant, since the master that signed this node's may have been retired since. */
export function credentialsOf(roster: Roster, key: Key): Credentials {
  const masters = [...roster.recordsForMinions()].filter(({ record }) => record.type === 'grant')
  const grants = [...new Set([...masters, roster.heldGrant(key)])].flatMap((held) => held?.signed ?? [])
  return { founding: roster.founding.signed, grants }
}

/** The fleet in which the credentials make `key` a hub. A founding record alone proves none: anyone can copy it. */
export function provenFleet(signatures: Signatures, { founding, grants }: Credentials, key: Key): string | undefined {
  const first = verifyStatement(signatures, NO_FLEET, 'record', founding)
  if (first?.type !== 'grant' || first.key !== founding.by) return undefined
  const fleet = digestOf(founding)
  const roster = new Roster({ digest: fleet, signed: founding, record: first, order: 0 })
  for (const [order, signed] of grants.entries()) {
    const record = verifyStatement(signatures, fleet, 'record', signed)
    if (record?.type === 'grant') roster.add({ digest: digestOf(signed), signed, record, order: order + 1 })
  }
  const grant = roster.grant(key)
  return grant && isHub(grant) ? fleet : undefined
}
