// What the agent and the page say to each other, as JSON. The page is checked without Node's types, so this imports little.
import type { Counts, Outcome } from '../../protocol/outcome.ts'

export interface Hub {
  id: string
  role: 'master' | 'site master' | 'relay'
  site: string
  /** The hub that this one is reached through. Null for a master of the whole fleet. */
  parent: string | null
  /** Why the hub is out of reach, or null while it is up. */
  down: string | null
}

/** The hosts of one site that are, or last were, linked to one hub. */
export interface Cluster {
  site: string
  /** Null for hosts that were never seen linked. */
  hub: string | null
  ids: string[]
  down: [id: string, reason: string][]
}

export interface Fleet {
  user: string
  /** The id of the master that answers. */
  master: string
  hubs: Hub[]
  clusters: Cluster[]
  /** Whether the user may run any function, anywhere. */
  mayRun: boolean
  /** The hosts that the user may see, but not run anything on. */
  barred: string[]
  /** Null for a user who may not list keys. */
  pendingKeys: number | null
  warnings: string[]
}

export interface JobHead {
  jid: string
  /** The command and the target as they would be typed, cut if they are very long. */
  command: string
  target: string
  user: string
  issuer: string
  submittedAtMs: number
  /** The rollout's options, as a sentence. */
  rollout: string | null
  state: 'active' | 'paused' | 'cancelling' | 'done'
  targetCount: number
  counts: Counts
  /** How often the job has been paused, resumed or cancelled. A request to do so names the count that it saw. */
  steers: number
  /** Whether it is a rollout that this master may pause and resume. */
  pausable: boolean
  retryOf: string | null
}

/** What one request found in its part of the history, newest first. */
export interface FoundJobs {
  jobs: JobHead[]
  /** Open jobs that match the search except that they have no problem yet. */
  undecided: string[]
  /** Where the search goes on, and when that job was submitted. Null if no older job is left. */
  next: { before: string; atMs: number } | null
  /** By the master's clock. */
  nowMs: number
}

export interface RetryOffer {
  includeLost: boolean
  /** Includes the hosts that another retry ran on. */
  again: boolean
  ids: string[]
  counts: Counts
  /** The hosts that other retries ran or are running on: with `again` those among `ids`, and else those left out. */
  served: { jid: string; ids: string[] }[]
  shown: { hosts: string; outcomes: string }
}

/** The job as a run form, also without its `test=True` if it has that; or why the form cannot hold it. */
export type Again = { form: RunForm; forReal: RunForm | null } | { obstacle: string }

export interface Offers {
  retries: RetryOffer[]
  /** Why this master cannot retry the job. */
  retryObstacle: string | null
  /** Null for a user who may not run the job's function. */
  again: Again | null
}

export interface JobTarget {
  id: string
  site: string | null
  outcome: Outcome
  reason: string | null
  retcode: number | null
  durationMs: number | null
  via: string[]
  /** Equal for targets whose results read the same. Null if there is no result. */
  digest: string | null
}

export interface StateResult {
  id: string
  fun: string
  name: string
  verdict: 'failed' | 'would change' | 'changed' | 'clean'
  comment: string
  changes: string
}

/** `cut` says that the result was too long to send whole. */
export type Result = { cut: boolean } & ({ text: string } | { states: StateResult[] })

/** One line of a job's stream. `job` comes every second, so a stream that is silent is dead. */
export type JobNews =
  | { type: 'job'; job: JobHead }
  /** `results` has only the small results that this stream has not sent before. */
  | { type: 'targets'; targets: JobTarget[]; results: [digest: string, result: Result][] }
  | { type: 'output'; pieces: [id: string, text: string][] }
  | { type: 'notice'; text: string }
  | { type: 'error'; text: string }
  /** Every target is final. */
  | { type: 'end' }

export interface Diagnosis {
  healthy: boolean
  lines: { label: string; text: string }[]
}

export interface Grain {
  /** The path as a grain target names it: `ip_interfaces:eth0`. */
  path: string
  values: string[]
}

export interface HostJob {
  job: JobHead
  outcome: Outcome
  reason: string | null
}

export interface Matches {
  ids: string[]
  /** A digest of these hosts and their keys. */
  digest: string
  notices: string[]
}

export interface FunctionHelp {
  name: string
  help: string
}

export interface Key {
  key: string
  id: string
  state: 'accepted' | 'pending' | 'denied' | 'rejected'
  fingerprint: string
  roles: string[]
  site: string
}

export interface WaitingKey extends Key {
  /** The accepted keys that have this id, which accepting this one would replace. */
  holders: Key[]
  /** What this user may do with the key. */
  actions: ('accept' | 'reject')[]
}

/** The run form, as it was filled in. An empty option takes the default. */
export interface RunForm {
  targetType: string
  target: string
  site: string
  fun: string
  args: string
  timeout: string
  deliverWithin: string
  batch: string
  siteBatch: string
  batchWait: string
  canary: string
  maxFail: string
}

export interface Verdict {
  /** Why the job would not be run. */
  refusal: string | null
  /** A likely mistake, with the arguments that were probably meant if that can be told. */
  hint: { text: string; args: string | null } | null
  /** How many hosts get the job at a time, as a sentence. */
  pace: string
}

/** The answer to a request that changes something. `jid` is set if it made a new job. */
export interface Done {
  notices: string[]
  jid: string | null
}
