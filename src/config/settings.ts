// An agent's configuration, once files and flags have been read and checked.

import type { Address } from '../base/address.ts'
import type { LogLevel, LogSettings } from '../base/log.ts'
import type { ReactorRule } from '../protocol/events.ts'
import type { Amount, Call } from '../protocol/job.ts'
import type { Role } from '../protocol/names.ts'
import type { ReturnerSettings } from '../protocol/returners.ts'
import type { Dict, Value } from '../value/value.ts'
import type { AccessSettings, Permit } from './access-settings.ts'
import type { SourceSettings } from './source-settings.ts'

/** What the minions whose whole ids match `caller` may ask of a master. */
export interface PeerRule {
  caller: RegExp
  permits: Permit[]
}

export type MergeStrategy = 'recurse' | 'overwrite' | 'none'

export interface StateSettings {
  /** `file_client: local`, or `call --local`: files and pillar are this host's own. */
  masterless: boolean
  pillarRoots: Map<string, string[]>
  saltenv: string | null
  pillarenv: string | null
  pillarenvFromSaltenv: boolean
  pillarMerging: MergeStrategy
  pillarMergeLists: boolean
  topFile: string
  topMerging: 'merge' | 'merge_all' | 'same'
  defaultTop: string
  envOrder: string[]
  renderer: string
  failhard: boolean
  /** More words that mark a key's value as a secret. */
  secretKeys: string[]
  test: boolean
  sources: SourceSettings
}

export interface Settings {
  configDir: string
  dataDir: string
  id: string
  /** What the flags ask for. Only a grant confers a role. */
  roles: Role[]
  site: string | null
  join: Address[]
  token: string | null
  /** The id of the only fleet that it may join, from `fleet_fingerprint`. */
  fleet: string | null
  /** Null on a plain minion, which opens no port. */
  listen: Address | null
  advertise: Address[]
  metrics: Address | null
  logLevel: LogLevel
  logs: LogSettings

  // Minions
  grains: Dict
  directReturns: boolean
  concurrentJobs: number

  // Masters
  timeoutMs: number
  /** Each group as a compound target. */
  nodegroups: Map<string, string>
  /** 0 turns it off. */
  batchSafeLimit: number
  batchSafeSize: Amount
  retentionMs: number
  retentionMaxBytes: number
  auditRetentionMs: number
  returners: ReturnerSettings[]
  autoAccept: boolean
  autosignFile: string | null
  autorejectFile: string | null
  peer: PeerRule[]
  peerRun: PeerRule[]
  reactor: ReactorRule[]
  /** Null unless `presence_events` is on. */
  presenceEveryMs: number | null
  access: AccessSettings
  /** The folders of each environment. `muster call --local` serves them too. */
  fileRoots: Map<string, string[]>
  fileRecv: boolean
  fileRecvMaxBytes: number
  fileRecvMinionQuotaBytes: number
  fileRecvQuotaBytes: number

  states: StateSettings
  routines: RoutineSettings

  /** Every key of the config files, known or not, for `config.get`. A master leaves out its passwords. */
  raw: Dict
}

/** The config as functions and templates get it. The enrolment token is a credential, and none of them may read it. */
export function withoutToken(config: Dict): Dict {
  return new Map([...config].filter(([key]) => key !== 'token'))
}

/** The defaults of the state settings that a master decides for its minions. */
export const MASTERS_DEFAULTS = {
  topFile: 'top.sls',
  topMerging: 'merge',
  defaultTop: 'base',
  envOrder: [],
  renderer: 'jinja|yaml',
  failhard: false,
} satisfies Partial<StateSettings>

export interface RoutineSettings {
  /** As written, like `schedule`: a fault in one entry is reported, and does not stop the agent. */
  mineFunctions: Value
  /** Null under `mine_enabled: false`. */
  mineIntervalMs: number | null
  /** A master's `mine_get`. Null lets every minion read every name. */
  mineReaders: PeerRule[] | null
  schedule: Value
  scheduleReturners: string[]
  /** What `startup_states` comes to. */
  startup: Call | null
}
