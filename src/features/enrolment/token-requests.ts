import * as v from 'valibot'
import { NoticeReply } from '../../protocol/control/fleet-requests.ts'
import { tagged, UserField } from '../../protocol/control/rpc.ts'
import { always, defineRpc } from '../rpc.ts'
import { Registrar } from './registrar.ts'
import { listTokens, makeToken, nameOfToken, revokeToken, TokenTerms, TokenView } from './tokens.ts'

export const make = defineRpc({
  request: tagged('token-make', { ...TokenTerms.entries, user: v.optional(UserField) }),
  replies: [tagged('token', { token: v.string() })],
  allow: { owner: always },
  async *master({ user = 'unknown', ...terms }, { master }) {
    const token = makeToken(master, master.membership.authority(), terms)
    master.hooks.audit({ user, action: 'token.make', target: nameOfToken(master, token), detail: terms.roles.join() })
    await master.parts.get(Registrar).stored()
    yield { type: 'token', token }
  },
})

/** Lists the tokens that have not expired or been revoked. */
export const list = defineRpc({
  request: tagged('token-list', {}),
  replies: [tagged('tokens', { tokens: v.array(TokenView) })],
  allow: { owner: always },
  *master(_, { master }) {
    yield { type: 'tokens', tokens: listTokens(master, master.membership.authority()) }
  },
})

/** `token` is a token's name from the list, or the token itself. */
export const revoke = defineRpc({
  request: tagged('token-revoke', { token: v.string(), user: v.optional(UserField) }),
  replies: [NoticeReply],
  allow: { owner: always },
  async *master({ token, user = 'unknown' }, { master }) {
    const name = revokeToken(master, master.membership.authority(), token)
    master.hooks.audit({ user, action: 'token.revoke', target: name })
    await master.parts.get(Registrar).stored()
    yield { type: 'notice', text: `token ${name} is revoked. The hosts that it enrolled keep their keys.` }
  },
})
