// A master's decision on a key that asks to join.
import { formatDuration } from '../base/duration.ts'
import type { Verdict } from '../protocol/messages.ts'
import type { Key } from '../protocol/names.ts'
import type { Grant, TokenRecord } from '../protocol/records.ts'
import type { Claim } from '../protocol/statements.ts'
import { describeNode, isHub, mayEnrol, serves } from './authority.ts'
import { fingerprint } from './keys.ts'
import type { Roster, VerifiedRecord } from './roster.ts'

export interface Application {
  claim: Claim
  /** The token that countersigned the claim. */
  token: Key | null
  /** The master or relay that the applicant dialled. */
  through: Grant
  /** Whether the key already waits for an operator, so that a token which has since run out no longer matters. */
  pending: boolean
  /** What `auto_accept`, `autosign_file` and `autoreject_file` make of its id. */
  policy: 'accept' | 'reject' | null
}

export type Decision =
  /** The holder of the id, if any, is revoked first. */
  | { type: 'grant'; site: string; token: TokenRecord | null }
  | { type: 'queue'; site: string; autorejected: boolean; verdict: Verdict }
  | { type: 'tell'; verdict: Verdict }

const NEW_TOKEN = 'Make a new one on a master: muster key token'
const tell = (state: Verdict['state'], text: string): Decision => ({ type: 'tell', verdict: { state, text } })

export function decide(roster: Roster, master: Grant, application: Application, wallMs: number): Decision {
  const { claim, through } = application
  const revocation = roster.grant(claim.key) ? undefined : roster.revocation(claim.key)
  if (revocation?.rejected)
    return tell('rejected', `its key was rejected. To undo that: muster key -d ${fingerprint(claim.key)}`)
  if (revocation) {
    const allowed = claim.roles.every((role) => role !== 'master' && revocation.roles.includes(role))
    if (allowed) return queue(roster, claim, revocation.site, false)
    return tell('rejected', 'its key was deleted. Enrol it afresh, with an empty data directory and a new token.')
  }

  const held = application.token === null ? undefined : roster.token(application.token)
  if (application.token !== null && !held) return tell('waiting', `${describeNode(master)} does not know its token`)
  const site = held?.record.site ?? claim.site ?? through.site
  if (!isHub(claim) && !serves(through, site)) {
    return tell(
      'fatal',
      `it is to be in site ${site}, and ${describeNode(through)} serves site ${through.site}. Join a relay of its own site.`,
    )
  }
  if (!mayEnrol(master, { site, roles: claim.roles })) {
    return tell(
      'waiting',
      `site master ${master.id} enrols only the minions of ${master.site}, and no other master is in reach`,
    )
  }

  const fault = held && tokenFault(roster, held, claim, wallMs)
  if (held && !fault) return redeem(roster, master, held, claim, site)
  const grant = roster.grant(claim.key)
  if (grant) {
    return tell(
      'fatal',
      `it is enrolled as a ${grant.roles.join(',')}, and asks to be a ${claim.roles.join(',')}. Start it as it was enrolled, or with a token from: muster key token --role ${claim.roles.join(',')}`,
    )
  }
  if (fault && !application.pending) return tell('fatal', fault)
  if (isHub(claim)) {
    return tell(
      'fatal',
      `only a token confers that role. Make one on a master: muster key token --role ${claim.roles.join(',')}`,
    )
  }
  if (application.policy === 'accept' && !isContested(roster, claim)) return { type: 'grant', site, token: null }
  return queue(roster, claim, site, application.policy === 'reject')
}

function redeem(
  roster: Roster,
  master: Grant,
  { record, signed }: VerifiedRecord<TokenRecord>,
  claim: Claim,
  site: string,
): Decision {
  if (record.uses !== null && signed.by !== master.key) {
    const maker = roster.grant(signed.by)
    if (!maker) return tell('fatal', `the master that made the token has been retired. ${NEW_TOKEN}`)
    return tell('waiting', `only ${describeNode(maker)} can redeem its token, and is out of reach`)
  }
  const holder = isContested(roster, claim) ? roster.holder(claim.id) : undefined
  const replaces = holder && record.id === claim.id && holder.key !== master.key && mayEnrol(master, holder)
  if (!holder || replaces) return { type: 'grant', site, token: record }
  if (!isHub(claim)) return queue(roster, claim, site, false)
  return tell(
    'fatal',
    `another key holds the id ${claim.id}. Choose another --id, or replace it: muster key token --role ${claim.roles.join(',')} --id ${claim.id}`,
  )
}

function tokenFault(
  roster: Roster,
  { record }: VerifiedRecord<TokenRecord>,
  claim: Claim,
  wallMs: number,
): string | undefined {
  if (roster.isTokenRevoked(record.key)) return `the token was revoked. ${NEW_TOKEN}`
  if (wallMs > record.expiresAtMs)
    return `the token expired ${formatDuration(wallMs - record.expiresAtMs)} ago. ${NEW_TOKEN}`
  if (!claim.roles.every((role) => record.roles.includes(role))) {
    return `the token is for a ${record.roles.join(',')}, and this agent asks to be a ${claim.roles.join(',')}. ${NEW_TOKEN} --role ${claim.roles.join(',')}`
  }
  if (record.uses !== null && roster.tokenUses(record.key) >= record.uses)
    return `the token has been used up. ${NEW_TOKEN}`
  if (record.id !== null && record.id !== claim.id)
    return `the token is for the id ${record.id}, not ${claim.id}. Start the agent with --id ${record.id}`
  return undefined
}

export function isContested(roster: Roster, claim: Claim): boolean {
  const holder = roster.holder(claim.id)
  return holder !== undefined && holder.key !== claim.key
}

function queue(roster: Roster, claim: Claim, site: string, autorejected: boolean): Decision {
  const verdict: Verdict = autorejected
    ? { state: 'rejected', text: "its id is in the master's autoreject_file" }
    : isContested(roster, claim)
      ? {
          state: 'denied',
          text: `another key holds the id ${claim.id}. To replace it, start this agent with an empty data directory and a token from: muster key token --id ${claim.id}`,
        }
      : { state: 'pending', text: `its key is pending. Accept it on a master: muster key -a ${claim.id}` }
  return { type: 'queue', site, autorejected, verdict }
}
