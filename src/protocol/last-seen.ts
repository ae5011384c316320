// What a master keeps on disk about hosts, beside the roster.
import * as v from 'valibot'
import { Count, Key } from './names.ts'
import { Claim } from './statements.ts'

/** Where a minion was last linked, and how that link ended if it has: when, and after how long a silence. */
export const LastSeen = v.object({
  node: Key,
  address: v.string(),
  version: v.string(),
  ended: v.nullable(v.object({ atMs: Count, how: v.nullable(v.string()), unheardMs: v.optional(v.nullable(Count)) })),
})
export type LastSeen = v.InferOutput<typeof LastSeen>

/** A key that asked to enrol, and waits for an operator. */
export const PendingKey = v.object({
  claim: Claim,
  site: v.string(),
  address: v.string(),
  autorejected: v.boolean(),
})
export type PendingKey = v.InferOutput<typeof PendingKey>
