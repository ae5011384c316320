// Who makes a request, and what they may do.
import { MusterError } from '../../base/errors.ts'
import type { Call, Target } from '../job.ts'
import type { Key } from '../names.ts'
import type { Grant } from '../records.ts'
import type { KeyView } from './views.ts'

/** A minion that asks, and how deep in a chain of jobs it does so. */
export interface AskingMinion {
  grant: Grant
  depth: number
  /** The nodes that the request passed. */
  path: Key[]
  /** False only for a minion that predates sealing. */
  sealed: boolean
}

/** What the caller of a request may do. A check that fails throws `Denied`. */
export interface Permissions {
  /** False for the agent's own user, who may do anything. */
  readonly isLimited: boolean
  /** Whether every host may be shown. */
  readonly seesFleet: boolean
  readonly seesAllJobs: boolean
  /** Throws for a user whom no rule gives anything. */
  requireAny(): void
  /** Throws unless some rule allows the call: for a minion's function, on some host at least. */
  require(kind: 'minion' | 'runner' | 'wheel', call: Call): void
  /** Throws the same for a job that is hidden from the user as for one that does not exist. */
  requireJob(jid: string): Promise<void>
  /** Throws unless each call may run on each of these hosts, which are the very ones that the job will get. */
  admit(calls: Call[], ids: string[]): void
  /** Throws unless each of these keys may be changed or replaced. */
  admitKeys(keys: KeyView[]): void
  /** Throws for a target that the user may not give. */
  admitTarget(target: Target): void
  /** Filters `ids` to the hosts on which the user may run something. A target may read only their grains and pillar. */
  within(ids: string[]): string[]
  /** Throws unless the user may call this runner or wheel function. */
  admitCall(client: 'runner' | 'wheel', call: Call): void
  /** Throws unless the user could delete the keys of these hosts with `key.delete`, and some key at all. */
  admitDeletion(ids: string[]): void
  /** Whether a rule gives this runner by its name or its module's, and not merely by a wildcard. */
  namesRunner(fun: string): boolean
  /** Whether the user may make the call on this host, or with null on every host. */
  mayRun(call: Call, id: string | null): boolean
  /** Filters `ids` to the hosts that the user may be shown. */
  visible(ids: string[]): string[]
  seesJob(jid: string): Promise<boolean>
  /** Whether a runner or wheel call by `user` may be shown. `fun` is such as `runner.manage.up`. */
  seesCall(user: string, fun: string): boolean
}

/** The user is known, and their rules do not allow this. */
export class Denied extends MusterError {
  /** Whether this refusal is in the audit trail already. */
  isRecorded = false

  constructor(message: string) {
    super('unavailable', message)
  }
}

export const ALL_PERMISSIONS: Permissions = {
  isLimited: false,
  seesFleet: true,
  seesAllJobs: true,
  requireAny() {},
  require() {},
  async requireJob() {},
  admit() {},
  admitKeys() {},
  admitTarget() {},
  admitCall() {},
  admitDeletion() {},
  within: (ids) => ids,
  visible: (ids) => ids,
  namesRunner: () => true,
  mayRun: () => true,
  seesJob: async () => true,
  seesCall: () => true,
}

/** A user of the API, or of the socket that `publisher_acl` shares. */
export interface LimitedUser {
  kind: 'user'
  name: string
  permissions: Permissions
  minion: null
}

/** Who makes a request. The `owner` can open the control socket. Only the request's own rule limits a minion. */
export type Caller =
  | { kind: 'owner'; permissions: Permissions; minion: null }
  | LimitedUser
  | { kind: 'minion'; permissions: Permissions; minion: AskingMinion }

export const OWNER: Caller = { kind: 'owner', permissions: ALL_PERMISSIONS, minion: null }

export function ownersOnly({ name }: LimitedUser): Denied {
  return new Denied(`${name} may not do that: it is only for the agent's own user, on the master.`)
}

export const minionCaller = (minion: AskingMinion): Caller => ({ kind: 'minion', permissions: ALL_PERMISSIONS, minion })
