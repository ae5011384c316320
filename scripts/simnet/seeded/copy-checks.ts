// What must hold of rollbacks and restores once the fleet is at rest. Each check returns what is wrong, if anything is.
import * as v from 'valibot'
import { readStatement } from '../../../src/fleet/signing.ts'
import { Signed } from '../../../src/protocol/statements.ts'
import { Mark } from '../../../src/protocol/tenancy.ts'
import { decode } from '../../../src/value/codec.ts'
import type { Machine } from './machine.ts'

/** No master takes itself for rolled back that was not, and none stays unaware while a peer holds the proof. */
export function checkAwareness(master: Machine, members: Machine[]): string | undefined {
  const restoration = master.node?.master?.restoration
  if (!restoration) return undefined
  if (restoration.voidMs > 0) return master.wentBack ? undefined : `${master.id} takes itself for rolled back`
  const witness = members.find((member) => member !== master && member.knowsLostPastOf.has(master))
  return witness && `${master.id} has not found out that it was rolled back, though ${witness.id} knew`
}

/** For the moment of a rollback: whether this disk has a mark of the master that the snapshot does not account for. */
export function provesRollback(disk: Map<string, Uint8Array>, master: Machine): boolean {
  const held = disk.get(`mark/${master.key}`)
  const serial = master.disk.current.get(`serial/${master.key}`)
  return held !== undefined && v.parse(Mark, decode(held)).serial > (serial ? Number(decode(serial)) : 0)
}

export function checkRevocations(master: Machine, members: Machine[]): string | undefined {
  for (const member of members) {
    for (const [name, bytes] of member.disk.current) {
      if (!/^(roster|revocation-copy)\//.test(name)) continue
      const record = readStatement('record', v.parse(Signed, decode(bytes)))
      if (record.type === 'revocation' && master.node?.membership.grant(record.key))
        return `${record.id} is valid on ${master.id}, though ${member.id} holds its revocation`
    }
  }
  return undefined
}
