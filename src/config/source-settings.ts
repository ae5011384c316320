// Where files, pillar and secrets come from, beside plain folders.
import type { Value } from '../value/value.ts'

/** How to reach a repository. */
export interface GitAccess {
  /** Without credentials, so it may be shown. */
  url: string
  login: { user: string; password: string } | null
  sshKey: { file: string; passphrase: string } | null
  verifiesTls: boolean
}

/** Which folder of a repository is served, and under which path. Both are relative, and may be empty. */
export interface GitPlace {
  root: string
  mountpoint: string
}

export interface GitRemote extends GitPlace {
  /** Unique among a host's remotes. A job's revision names the remote by it. */
  name: string
  access: GitAccess
  updateIntervalMs: number
  refTypes: ('branch' | 'tag' | 'sha')[]
  /** The ref of the environment `base`. */
  base: string
  /** Whether each branch and tag is an environment. */
  mapsRefs: boolean
  environments: Map<string, Partial<GitPlace> & { ref?: string }>
  /** The one ref that serves every environment, and the one for those that have none. */
  allRef: string | null
  fallbackRef: string | null
  allow: RegExp[]
  deny: RegExp[]
}

export interface PillarRemote extends GitRemote {
  /** Null for `__env__`: the branch follows `pillarenv`. */
  branchEnv: string | null
  /** The `env` option, which replaces that of the branch. */
  env: string | null
}

/** Chooses stack configs by the value at `path`. */
export interface StackSelector {
  data: 'pillar' | 'grains' | 'opts'
  path: string
  configs: [Value, string[]][]
}

export type ExtPillar =
  | { type: 'git'; remotes: PillarRemote[]; includes: boolean }
  | { type: 'stack'; configs: string[]; selectors: StackSelector[] }
  | { type: 'cmd_json' | 'cmd_yaml'; command: string }
  | { type: 'unsupported'; name: string }

export type Backend = 'roots' | 'git'

export const BACKENDS = new Map<string, Backend>([
  ['roots', 'roots'],
  ['git', 'git'],
  ['gitfs', 'git'],
])

/** Templates read these from `opts`. */
export const JINJA_KEYS = ['jinja_env', 'jinja_sls_env', 'jinja_trim_blocks', 'jinja_lstrip_blocks']

export type Cipher = 'gpg' | 'nacl'
export type BoxType = 'sealedbox' | 'secretbox'

export function gitRemotes({ gitfs, extPillar }: { gitfs: GitRemote[]; extPillar: ExtPillar[] }): GitRemote[] {
  return [...gitfs, ...extPillar.flatMap((source) => (source.type === 'git' ? source.remotes : []))]
}
