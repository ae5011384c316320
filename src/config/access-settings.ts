// Who may do what through the API and the shared socket, as the config says it.

import type { Address } from '../base/address.ts'
import type { KeyView } from '../protocol/control/control.ts'
import type { Call, Target } from '../protocol/job.ts'
import type { Value } from '../value/value.ts'

/** Each of these arguments must be given, and match its pattern as a whole. Null matches anything. */
export interface ArgumentRule {
  args: (RegExp | null)[]
  kwargs: [key: string, pattern: RegExp | null][]
  /** Whether further arguments may be given, as under Salt. */
  allowsOthers: boolean
}

/** Leave to call some functions. */
export interface Permit {
  /** `module` is Salt's `@jobs` form: the runners and wheel functions of one module. */
  scope: { type: 'minion'; targets: string | null } | { type: 'runner' | 'wheel' } | { type: 'module'; name: string }
  /** As it was written. It must match the whole of a name. */
  fun: string
  pattern: RegExp
  /** One of them must hold. Null allows any arguments. */
  arguments: ArgumentRule[] | null
}

export interface AccessRule {
  /** As it was written: a pattern for names, or a group with `%` after it. */
  who: string
  pattern: RegExp
  permits: Permit[]
  /** The list as it was written, which a login gives back as `perms`. */
  written: Value[]
}

/** One section of `external_auth`. */
export interface AuthSection {
  /** What checks a password, in the place of muster's own users. */
  command: string[] | null
  rules: AccessRule[]
}

export interface ApiSettings {
  listen: Address
  tls: { certificateFile: string; keyFile: string } | null
  hookNeedsLogin: boolean
}

export interface AccessSettings {
  api: ApiSettings | null
  externalAuth: Map<string, AuthSection>
  /** Whether the rules for `*` also apply to those whom another rule names. */
  permissive: boolean
  sessionMs: number
  publisherAcl: AccessRule[]
  blacklist: { users: RegExp[]; functions: RegExp[] }
}

/** What a master asks while it serves someone whose rights are limited. */
export interface Guard {
  /** Throws unless each call may run on each of these hosts, which are the very ones that the job will get. */
  admit(calls: Call[], ids: string[]): void
  /** Throws unless each of these keys may be changed or replaced. */
  admitKeys(keys: KeyView[]): void
  /** Throws for a target that the user may not give. */
  admitTarget(target: Target): void
  /** Those of the hosts on which the user may run something, and whose grains and pillar a target may so read. */
  within(ids: string[]): string[]
  /** Throws unless the user may call this runner or wheel function. */
  admitCall(client: 'runner' | 'wheel', call: Call): void
  /** Throws unless the user could delete the keys of these hosts with `key.delete`, and some key at all. */
  admitDeletion(ids: string[]): void
  /** Whether a rule gives this runner by its name or its module's, and not merely by a wildcard. */
  namesRunner(fun: string): boolean
  /** Whether the user may make the call on this host, or with null on every host. */
  mayRun(call: Call, id: string | null): boolean
  /** Those of the hosts that may be named. */
  visible(ids: string[]): string[]
  seesJob(jid: string): Promise<boolean>
  /** Of a runner or a wheel function that `user` called. `fun` is such as `runner.manage.up`. */
  seesCall(user: string, fun: string): boolean
}
