import * as v from 'valibot'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { isHub, mayEnrol, scopeOf } from '../../fleet/authority.ts'
import { formatToken, looksLikeToken, parseToken, SECRET_BYTES, tokenName } from '../../fleet/token.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import { Count, Name, Role } from '../../protocol/names.ts'
import type { Grant } from '../../protocol/records.ts'

type Services = Pick<AgentContext, 'clock' | 'log' | 'membership' | 'random' | 'signatures'>

/** A null field takes its default. */
export const TokenTerms = v.object({
  roles: v.pipe(v.array(Role), v.minLength(1)),
  site: v.nullable(Name),
  id: v.nullable(Name),
  ttlMs: v.nullable(Count),
  uses: v.nullable(Count),
  ephemeralMs: v.nullable(Count),
})
type TokenTerms = v.InferOutput<typeof TokenTerms>

export const TokenView = v.object({
  ...v.omit(TokenTerms, ['ttlMs']).entries,
  name: v.string(),
  expiresAtMs: v.number(),
  used: v.number(),
  madeBy: v.string(),
})
export type TokenView = v.InferOutput<typeof TokenView>

export function makeToken(host: Services, master: Grant, request: TokenTerms): string {
  const { membership, signatures, clock, random, log } = host
  const { roles, id, ephemeralMs } = request
  const site = request.site ?? scopeOf(master)
  if (!mayEnrol(master, { site, roles })) {
    throw new MusterError(
      'unavailable',
      `this is a site master, and makes tokens only for the minions of ${master.site}`,
    )
  }
  if (ephemeralMs !== null && isHub(request)) throw new MusterError('usage', '--ephemeral is for minions only')
  const token = formatToken(membership.roster.founding.digest, random(SECRET_BYTES))
  const { key } = signatures.signer(parseToken(token).seed)
  const uses = request.uses ?? (isHub(request) || id !== null ? 1 : null)
  const expiresAtMs = Math.min(Number.MAX_SAFE_INTEGER, Math.floor(clock.wall()) + (request.ttlMs ?? limits.tokenTtlMs))
  membership.issue({ type: 'token', key, roles: [...new Set(roles)], site, id, expiresAtMs, uses, ephemeralMs })
  log.info({ token: tokenName(key), roles: roles.join(), site }, 'token made')
  return token
}

export function listTokens({ membership, clock }: Services, master: Grant): TokenView[] {
  const { roster } = membership
  return [...roster.tokens()].flatMap(({ record, signed }) => {
    const { key, roles, site, id, expiresAtMs, uses, ephemeralMs } = record
    if (expiresAtMs < clock.wall() || roster.isTokenRevoked(key) || !mayEnrol(master, record)) return []
    return [
      {
        name: tokenName(key),
        roles,
        site,
        id,
        expiresAtMs,
        uses,
        used: roster.tokenUses(key),
        ephemeralMs,
        madeBy: membership.idOf(signed.by),
      },
    ]
  })
}

/** `text` is a token or its name. */
export function nameOfToken({ signatures }: Services, text: string): string {
  return looksLikeToken(text) ? tokenName(signatures.signer(parseToken(text).seed).key) : text
}

/** Returns the token's name. */
export function revokeToken(host: Services, master: Grant, text: string): string {
  const { membership, log } = host
  const name = nameOfToken(host, text)
  const token = [...membership.roster.tokens()].find(
    ({ record }) => tokenName(record.key) === name && mayEnrol(master, record),
  )
  if (!token) throw new MusterError('failed', `this master has no token named ${name}`)
  if (!membership.roster.isTokenRevoked(token.record.key))
    membership.issue({ type: 'token-revocation', key: token.record.key })
  log.info({ token: name }, 'token revoked')
  return name
}
