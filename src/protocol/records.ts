// The signed records that make up the roster.
import * as v from 'valibot'
import { Count, Key, Name, Roles } from './names.ts'

const Label = v.pipe(v.string(), v.maxLength(300))

export const Grant = v.object({
  type: v.literal('grant'),
  key: Key,
  id: Name,
  site: Name,
  roles: Roles,
  /** A later grant of the same key has a higher generation. A revocation covers those up to its own. */
  generation: Count,
  /** `number` ends the master's jids. A `scoped` master is a site master. */
  master: v.nullable(v.object({ number: v.pipe(Count, v.maxValue(999)), scoped: v.boolean() })),
  /** The token that the key was enrolled with. */
  token: v.nullable(Key),
  ephemeralMs: v.nullable(Count),
})
export type Grant = v.InferOutput<typeof Grant>

/** All that stays of a revoked grant, or of a key that was rejected. */
export const Revocation = v.object({
  type: v.literal('revocation'),
  key: Key,
  id: Name,
  site: Name,
  roles: Roles,
  generation: Count,
  token: v.nullable(Key),
  rejected: v.boolean(),
  /** For a revoked master: the digests of the records that it signed and that stay valid. */
  keeps: v.array(Label),
})
export type Revocation = v.InferOutput<typeof Revocation>

/** The public half of a token. The token itself holds the private half, and never leaves the host that enrols. */
export const TokenRecord = v.object({
  type: v.literal('token'),
  key: Key,
  roles: Roles,
  site: v.nullable(Name),
  id: v.nullable(Name),
  expiresAtMs: Count,
  uses: v.nullable(Count),
  ephemeralMs: v.nullable(Count),
})
export type TokenRecord = v.InferOutput<typeof TokenRecord>

/** With `account`, the key is a hash that stands for one of its signer's users, or for one of their API tokens. */
const TokenRevocation = v.object({ type: v.literal('token-revocation'), key: Key, account: v.optional(v.boolean()) })

const Address = v.object({ host: Label, port: v.pipe(Count, v.maxValue(65535)) })

/** Where the master that signs it can be dialled. */
export const Addresses = v.object({
  type: v.literal('addresses'),
  serial: Count,
  advertised: v.pipe(v.array(Address), v.maxLength(16)),
  /** Where the master listens, for use if it advertises nothing. */
  listening: v.nullable(Address),
})
export type Addresses = v.InferOutput<typeof Addresses>

export const RosterRecord = v.variant('type', [Grant, Revocation, TokenRecord, TokenRevocation, Addresses])
export type RosterRecord = v.InferOutput<typeof RosterRecord>

const KNOWN_TYPES: string[] = RosterRecord.options.map(({ entries }) => entries.type.literal)

/** A record of a kind that a later release has added. It is kept and passed on, and has no effect here. */
export const UnknownRecord = v.pipe(
  v.object({ type: v.pipe(v.string(), v.notValues(KNOWN_TYPES)) }),
  v.transform(() => ({ type: 'unknown' }) as const),
)
export type AnyRecord = RosterRecord | v.InferOutput<typeof UnknownRecord>
