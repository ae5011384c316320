// Leaves revocations with minions and takes them back, and tells a retired master of its own.
import { limits } from '../../base/limits.ts'
import type { VerifiedRecord } from '../../fleet/roster.ts'
import type { MessageOf } from '../../protocol/messages.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Link } from '../links/link.ts'

type Services = Pick<AgentContext, 'links' | 'membership'>

type Hello = MessageOf<'hello'>

/** Copies go to the minions with the lowest keys, so that they stay the same few. A revoked minion gets its own. */
export function leaveRevocations({ links, membership }: Services, added: VerifiedRecord[]): void {
  const revocations = added.filter(
    (held) =>
      (held.record.type === 'revocation' || held.record.type === 'token-revocation') &&
      !membership.roster.concernsMinions(held),
  )
  if (revocations.length === 0) return
  const minions = links.all().filter(({ kind }) => kind === 'minion')
  const own = new Map(revocations.flatMap(({ record, signed }) => ('key' in record ? [[record.key, signed]] : [])))
  for (const link of minions) {
    const signed = own.get(link.remote)
    if (signed) link.send({ type: 'revocations', records: [signed] })
  }
  const records = revocations.slice(-limits.revocationCopiesMax).map(({ signed }) => signed)
  const keepers = minions.filter(({ remote }) => !own.has(remote)).sort((a, b) => (a.remote < b.remote ? -1 : 1))
  for (const link of keepers.slice(0, limits.revocationKeepersMax)) link.send({ type: 'revocations', records })
}

export function askForLostRecords({ membership }: Services, { holds }: Hello, link: Link): void {
  const digests = holds.filter((digest) => !membership.roster.has(digest))
  if (digests.length > 0) link.send({ type: 'records-wanted', digests })
}

/** A master that was cut off when it was retired would otherwise go on as one, and keep its minions. */
export function tellIfRetired({ membership: { roster } }: Services, { holds }: Hello, link: Link): void {
  if (!roster.everMaster(link.remote) || roster.grant(link.remote)) return
  const held = new Set(holds)
  const records = [...roster.recordsForMinions()].flatMap(({ digest, signed }) => (held.has(digest) ? [] : signed))
  if (records.length > 0) link.send({ type: 'retired', records })
}
