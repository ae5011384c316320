// A master's users, and their sessions and tokens, as it stores them.
import * as v from 'valibot'
import { Bytes, Count } from './names.ts'

/** The cost is kept with each hash, so that it can be raised for new ones. */
export const PasswordHash = v.object({ cost: Count, salt: Bytes, hash: Bytes })
export type PasswordHash = v.InferOutput<typeof PasswordHash>

export const User = v.object({
  password: v.nullable(PasswordHash),
  groups: v.array(v.string()),
  addedAtMs: Count,
  /** Changes with each edit, so that the earlier version of the record can be revoked. */
  edition: v.optional(v.string()),
})
export type User = v.InferOutput<typeof User>

/** What a secret in `X-Auth-Token` stands for. It is stored under the secret's hash. */
export const Credential = v.object({
  kind: v.picklist(['session', 'token']),
  user: v.string(),
  eauth: v.string(),
  /** The groups that the password command gave. Null for one of muster's own users, whose record has them. */
  groups: v.nullable(v.array(v.string())),
  madeAtMs: Count,
  expiresAtMs: v.nullable(Count),
})
export type Credential = v.InferOutput<typeof Credential>
