// Who may do what through the API and the shared socket, as the config says it.

import type { Address } from '../base/address.ts'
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
