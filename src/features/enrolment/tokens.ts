import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { isHub, mayEnrol, scopeOf } from '../../fleet/authority.ts'
import { formatToken, looksLikeToken, parseToken, SECRET_BYTES, tokenName } from '../../fleet/token.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Request, TokenView } from '../../protocol/control/control.ts'
import type { Grant } from '../../protocol/records.ts'

export function makeToken(
  host: AgentContext,
  master: Grant,
  request: Extract<Request, { type: 'token-make' }>,
): string {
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

export function listTokens({ membership, clock }: AgentContext, master: Grant): TokenView[] {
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
export function nameOfToken({ signatures }: AgentContext, text: string): string {
  return looksLikeToken(text) ? tokenName(signatures.signer(parseToken(text).seed).key) : text
}

/** Returns the token's name. */
export function revokeToken(host: AgentContext, master: Grant, text: string): string {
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
