// What `muster user` asks of a master.

import * as v from 'valibot'
import { NoticeReply } from '../../protocol/control/fleet-requests.ts'
import { tagged } from '../../protocol/control/rpc.ts'
import { Count } from '../../protocol/names.ts'

/** A name cannot begin with `-`, since it is passed as an argument to the password command. */
export const UserName = v.pipe(
  v.string(),
  v.regex(
    /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.@+\\-]{0,127}$/u,
    'must be 1 to 128 letters, digits or any of _ . @ + \\ -, and start with a letter, a digit or _',
  ),
)

export const UserRequest = v.variant('type', [
  /** Replies with `notice`. With no password, the user can only have tokens. */
  v.object({ type: v.literal('add'), name: UserName, password: v.nullable(v.string()), groups: v.array(UserName) }),
  /** Replies with `users`. */
  v.object({ type: v.literal('list') }),
  /** Replies with `notice`. */
  v.object({ type: v.literal('delete'), name: UserName }),
  /** Replies with `token`. With no `eauth`, the token is for the one section that gives the user rights. */
  v.object({ type: v.literal('token-make'), name: UserName, eauth: v.nullable(v.string()), ttlMs: v.nullable(Count) }),
  /** Replies with `notice`. `token` is a token's name from the list, or the token itself. */
  v.object({ type: v.literal('token-revoke'), token: v.string() }),
])
export type UserRequest = v.InferOutput<typeof UserRequest>

export const UserView = v.object({
  name: v.string(),
  groups: v.array(v.string()),
  hasPassword: v.boolean(),
  addedAtMs: v.number(),
  /** The sections of `external_auth` that give the user rights. */
  eauth: v.array(v.string()),
  sessions: v.number(),
  tokens: v.array(
    v.object({ name: v.string(), eauth: v.string(), madeAtMs: v.number(), expiresAtMs: v.nullable(v.number()) }),
  ),
})
export type UserView = v.InferOutput<typeof UserView>

export const USER_REPLIES = [
  NoticeReply,
  tagged('users', { users: v.array(UserView) }),
  tagged('token', { token: v.string() }),
]
export type UserReply = v.InferOutput<(typeof USER_REPLIES)[number]>
