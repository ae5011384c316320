// The names in a fleet: keys, ids, sites and roles.
import * as v from 'valibot'

/** A node's Ed25519 public key, in base64url. */
export const Key = v.pipe(v.string(), v.regex(/^[\w-]{42}[AEIMQUYcgkosw048]$/, 'is not a key'))
export type Key = string

/** A host's id or a site. It is safe to print, and to use in a store's key. */
export const Name = v.pipe(
  v.string(),
  v.regex(
    /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.:@+=~-]{0,254}$/u,
    'must be 1 to 255 letters, digits or any of _ . : @ + = ~ -, and start with a letter, a digit or _',
  ),
)

export const ROLES = ['master', 'relay', 'minion'] as const
export const Role = v.picklist(ROLES)
export type Role = (typeof ROLES)[number]
export const Roles = v.pipe(v.array(Role), v.minLength(1), v.maxLength(ROLES.length))

export const Jid = v.pipe(v.string(), v.regex(/^\d{20}$/, 'is not a job id, which has 20 digits'))

export const Count = v.pipe(v.number(), v.safeInteger(), v.minValue(0))
export const Milliseconds = v.pipe(v.number(), v.finite())
export const Bytes = v.custom<Uint8Array>((input) => input instanceof Uint8Array, 'is not bytes')

/** Names bytes by their SHA-256, in hex. */
export const Content = v.object({ hash: v.pipe(v.string(), v.regex(/^[0-9a-f]{64}$/)), size: Count })
export type Content = v.InferOutput<typeof Content>
