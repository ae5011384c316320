// What tells a copy of a host from the host itself. docs/protocol.md has the rules.
import * as v from 'valibot'
import { limits } from '../base/limits.ts'
import { Bytes, Count, Jid, Milliseconds } from './names.ts'

const Id = v.pipe(v.string(), v.maxLength(32))

/** How far a master had come. It signs this for others to keep, and so learns from them if it has gone back. */
export const Milestone = v.object({
  /** Rises with each start of the master. */
  life: Count,
  /** Of its feed. */
  serial: Count,
  /** On its wall clock, but past the time in every jid that it had issued. */
  atMs: Count,
  /** It was restored or rolled back, and has given up the jobs whose jids are older than this time. Else 0. */
  voidMs: Count,
})
export type Milestone = v.InferOutput<typeof Milestone>

/** The fields are in the open, so that a keeper need decode nothing more for each job. */
export const Mark = v.object({
  ...Milestone.entries,
  signature: v.pipe(
    Bytes,
    v.check((bytes) => bytes.length <= 64),
  ),
})
export type Mark = v.InferOutput<typeof Mark>

/** A run is an agent from its start, or from when it found that its host had been stopped in time. */
export const Lineage = v.object({
  run: Id,
  /** The earlier runs that have ended, and of which all that they recorded is on this disk. The latest first. */
  before: v.pipe(v.array(Id), v.maxLength(limits.lineageMaxRuns)),
})
export type Lineage = v.InferOutput<typeof Lineage>

/** What a minion keeps. `stopped` says that the run ended in good order, and so recorded nothing later. */
export const OwnLineage = v.object({ ...Lineage.entries, stopped: v.boolean() })
export type OwnLineage = v.InferOutput<typeof OwnLineage>

/** The most that a master's monotonic clock, and its wall clock, can have been ahead of the system's monotonic one. */
export const ClockOffset = v.object({
  boot: Id,
  atMs: Milliseconds,
  aheadMs: Milliseconds,
  wallAheadMs: Milliseconds,
  /** The master's wall clock as it told it, and so the least that it was at `atMs`. */
  wallMs: v.optional(Milliseconds),
})
export type ClockOffset = v.InferOutput<typeof ClockOffset>

/** A minion's bid to be the one agent that runs a master's jobs under its key. */
export const Bid = v.object({
  ...Lineage.entries,
  boot: Id,
  copied: v.boolean(),
  mark: v.optional(Mark),
  /** The least that the master's wall clock should show, going by its last answer, which that boot of it gave. */
  expected: v.optional(v.object({ boot: Id, wallMs: Milliseconds })),
})
export type Bid = v.InferOutput<typeof Bid>

/** What a master keeps of the agent that has won. */
export const Tenant = v.object({
  ...Lineage.entries,
  boot: Id,
  /** The jobs that were out to the key when it took over from a run that it cannot account for. */
  doubted: v.array(Jid),
  /** It took over as a copy, or from another address, so the run before it may not have ended. */
  isCopy: v.boolean(),
  address: v.nullable(v.string()),
})
export type Tenant = v.InferOutput<typeof Tenant>

/** A master's answer to a bid. */
export const Tenancy = v.object({
  /** The run that may start jobs. Null while that is not settled. */
  run: v.nullable(Id),
  /** It starts none whose envelope was signed before this, on the master's clock. */
  sinceMs: Milliseconds,
  /** Nor one whose jid is older than this time. */
  voidMs: Count,
  doubted: v.array(Jid),
  /** The address of another live agent with the key. */
  rival: v.nullable(v.string()),
  wallMs: Milliseconds,
  mark: v.optional(Mark),
})
export type Tenancy = v.InferOutput<typeof Tenancy>
