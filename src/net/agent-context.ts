import type { MusterError } from '../base/errors.ts'
import type { Settings } from '../config/settings.ts'
import type { Parts } from '../functions/parts.ts'
import type { Journal } from '../store/journal.ts'
import type { Tables } from '../store/tables.ts'
import type { KeptMarks } from './kept-marks.ts'
import type { Links } from './links/links.ts'
import type { Membership } from './membership.ts'
import type { Keyring } from './sealing/keyring.ts'
import type { World } from './world.ts'

/** What every capability of one agent shares. */
export interface AgentContext extends World {
  /** A reload replaces the fields of `settings`, so read them at each use. */
  settings: Settings
  /** The boot id: random, and new at each start of the agent. */
  boot: string
  startedMs: number
  tables: Tables
  journal: Journal
  membership: Membership
  marks: KeptMarks
  keyring: Keyring
  links: Links
  nonce(): string
  parts: Parts
  /** Ends the agent, for a fault that it cannot outlive. */
  fail(error: MusterError): void
}

export function ownId({ membership, settings }: Pick<AgentContext, 'membership' | 'settings'>): string {
  return membership.self?.id ?? settings.id
}
