// The records that tell a copy or a rollback of a host from the host itself. docs/protocol.md has the rules.
import * as v from 'valibot'
import { limits } from '../base/limits.ts'
import { Bytes, Count, Jid, Milliseconds } from './names.ts'

const Id = v.pipe(v.string(), v.maxLength(32))

/** How far a master had come. It signs this for peers to keep, and learns from them if it was rolled back. */
export const Milestone = v.object({
  /** Rises with each start of the master. */
  life: Count,
  /** The last serial in the master's feed. */
  serial: Count,
  /** On the master's wall clock, but past the time in every jid that it had issued. */
  atMs: Count,
  /** After a restore or rollback, the master has given up the jobs whose jids are older than this. Otherwise 0. */
  voidMs: Count,
})
export type Milestone = v.InferOutput<typeof Milestone>

/** A signed milestone. Its fields are not encoded, so that a peer need decode nothing more for each job. */
export const Mark = v.object({
  ...Milestone.entries,
  signature: v.pipe(
    Bytes,
    v.check((bytes) => bytes.length <= 64),
  ),
})
export type Mark = v.InferOutput<typeof Mark>

/** A run of an agent begins at its start, or when it finds that its host was suspended or came from a snapshot. */
export const Lineage = v.object({
  run: Id,
  /** The earlier runs that have ended, and whose records are all on this disk. The latest first. */
  before: v.pipe(v.array(Id), v.maxLength(limits.lineageMaxRuns)),
})
export type Lineage = v.InferOutput<typeof Lineage>

/** What a minion keeps. `stopped` says that the run ended in good order, and so recorded nothing later. */
export const OwnLineage = v.object({ ...Lineage.entries, stopped: v.boolean() })
export type OwnLineage = v.InferOutput<typeof OwnLineage>

/** The most that a master's monotonic clock, and its wall clock, can have been ahead of this host's monotonic one. */
export const ClockOffset = v.object({
  boot: Id,
  atMs: Milliseconds,
  aheadMs: Milliseconds,
  wallAheadMs: Milliseconds,
  /** The wall time that the master reported, and so the least that its clock showed at `atMs`. */
  wallMs: v.optional(Milliseconds),
})
export type ClockOffset = v.InferOutput<typeof ClockOffset>

/** A minion's bid to be the one agent that runs a master's jobs under its key. */
export const Bid = v.object({
  ...Lineage.entries,
  boot: Id,
  copied: v.boolean(),
  mark: v.optional(Mark),
  /** The least that the master's wall clock should show, going by the last answer from that `boot` of it. */
  expected: v.optional(v.object({ boot: Id, wallMs: Milliseconds })),
})
export type Bid = v.InferOutput<typeof Bid>

/** The run whose bid has won, as a master stores it. */
export const Tenant = v.object({
  ...Lineage.entries,
  boot: Id,
  /** The jobs that were open on the key when the tenant took over from a run that it cannot account for. */
  doubted: v.array(Jid),
  /** The tenant took over as a copy, or from another address, so the run before it may not have ended. */
  isCopy: v.boolean(),
  address: v.nullable(v.string()),
})
export type Tenant = v.InferOutput<typeof Tenant>

/** A master's answer to a bid. */
export const Tenancy = v.object({
  /** The run that may start jobs. Null while that is not settled. */
  run: v.nullable(Id),
  /** The tenant starts no job whose envelope was signed before this, on the master's clock. */
  sinceMs: Milliseconds,
  /** The tenant starts no job whose jid is older than this time. */
  voidMs: Count,
  doubted: v.array(Jid),
  /** The address of another live agent with the key. */
  rival: v.nullable(v.string()),
  wallMs: Milliseconds,
  mark: v.optional(Mark),
})
export type Tenancy = v.InferOutput<typeof Tenancy>
