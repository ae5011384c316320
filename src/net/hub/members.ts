import { newcomerPass, passOf } from '../../fleet/passes.ts'
import type { VerifiedRecord } from '../../fleet/roster.ts'
import type { Key } from '../../protocol/names.ts'
import type { Membership } from '../membership.ts'
import type { Members } from '../world.ts'

/** What a listener needs of the roster to recognise members before their hello. */
export function membersOf(membership: Membership): Members {
  const byPass = new Map<string, Key>()
  const tokenPasses = new Set<string>()
  const note = (records: Iterable<VerifiedRecord>): void => {
    for (const held of records) {
      if (held.record.type === 'grant') byPass.set(passOf(held), held.record.key)
      if (held.record.type === 'token') tokenPasses.add(newcomerPass(held.record.key))
    }
  }
  if (membership.fleet !== null) note(membership.roster.records())
  membership.onChange(note)
  const has = (key: Key): boolean => membership.grant(key) !== undefined
  return {
    has,
    isTokenPass: (pass) => tokenPasses.has(pass),
    withPass(pass) {
      const key = byPass.get(pass)
      return key !== undefined && has(key) ? key : undefined
    },
  }
}
