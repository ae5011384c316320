import type { MusterError } from '../base/errors.ts'
import type { Settings } from '../config/settings.ts'
import type { HeldGrains } from '../features/pillar/held-grains/held-grains.ts'
import type { Reply, Request } from '../protocol/control/control.ts'
import type { Journal } from '../store/journal.ts'
import type { Tables } from '../store/tables.ts'
import type { KeptMarks } from './kept-marks.ts'
import type { Links } from './links/links.ts'
import type { Membership } from './membership.ts'
import type { Keyring } from './sealing/keyring.ts'
import type { World } from './world.ts'

/** What every capability of one agent shares. */
export interface AgentContext extends World {
  /** A reload replaces its fields, so read them at each use. */
  settings: Settings
  /** Names this run of the agent. */
  boot: string
  startedMs: number
  tables: Tables
  journal: Journal
  membership: Membership
  marks: KeptMarks
  keyring: Keyring
  links: Links
  nonce(): string
  /** On a master: answers a template of the pillar of `id`. */
  servePillarTemplate?(request: Request, id: string, signal: AbortSignal): AsyncIterable<Reply>
  /** On a master. */
  heldGrains?: HeldGrains
  /** Ends the agent, for a fault that it cannot outlive. */
  fail(error: MusterError): void
}
