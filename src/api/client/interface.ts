// The typed client as a program sees it. The build ships this very file as its declarations, so it imports nothing.

/** A master's API, with a token from `muster user token`, or with a password. */
export type ApiOptions = {
  url: string
  /** The certificate to trust, as PEM, in the place of the usual authorities. */
  ca?: string
} & ({ token: string } | { username: string; password: string; eauth?: string })

/** The agent on this host, found as the command line finds it. */
export interface SocketOptions {
  configDir?: string
  dataDir?: string
}

/** Seconds, or text such as `500ms` or `5m`. */
export type Duration = number | string

/** A number of targets, or a percentage of them. */
export type Amount = number | `${number}%`

/** The fields are those of Salt's `local` client, and of muster's rollouts. */
export interface JobRequest {
  tgt: string | string[]
  tgt_type?:
    | 'glob'
    | 'list'
    | 'pcre'
    | 'grain'
    | 'grain_pcre'
    | 'pillar'
    | 'pillar_pcre'
    | 'ipcidr'
    | 'nodegroup'
    | 'compound'
  site?: string
  fun: string
  arg?: unknown[]
  kwarg?: Record<string, unknown>
  /** How long the job may take to start, not to run. */
  timeout?: Duration
  deliver_within?: Duration
  batch?: Amount
  batch_per_site?: Amount
  batch_wait?: Duration
  canary?: number
  max_fail?: Amount
  subset?: number
}

export type Outcome =
  | 'queued'
  | 'sent'
  | 'running'
  | 'lost'
  | 'ok'
  | 'failed'
  | 'cancelled'
  | 'interrupted'
  | 'refused'
  | 'offline'
  | 'skipped'

interface TargetFacts {
  jid: string
  id: string
  /** Why, for every outcome but `ok`. */
  reason: string | null
  retcode: number | null
  duration_ms: number | null
  /** The ids of the relays that the result came through. */
  via: string[]
}

/** `Return` is the caller's word for what the function gives when it succeeds. Nothing checks it. */
export type TargetOutcome<Return = unknown> = TargetFacts &
  ({ outcome: 'ok'; return: Return } | { outcome: Exclude<Outcome, 'ok'>; return: unknown })

export interface Waiting {
  /** Stops the waiting, not the job. */
  signal?: AbortSignal
}

export interface RetryOptions {
  /** Also the `lost` targets, which may have run the job. */
  include_lost?: boolean
  /** Also the targets that another retry served or is serving. */
  again?: boolean
}

/** Iterating over a job is iterating over its `outcomes()`. */
export interface Job<Return = unknown> extends AsyncIterable<TargetOutcome<Return>> {
  readonly jid: string
  /** Every target once: each as soon as it is final, and at the end those that are `lost` or held for later. */
  outcomes(options?: Waiting): AsyncIterable<TargetOutcome<Return>>
  /** Every target as it stands, and then each change, such as to `running`. */
  changes(options?: Waiting): AsyncIterable<TargetOutcome<Return>>
  cancel(): Promise<void>
  pause(): Promise<void>
  resume(): Promise<void>
  /** A new job for the targets that are not `ok`, and that no other retry served or is serving. Rejects if there is none. */
  retry(options?: RetryOptions): Promise<SubmittedJob<Return>>
}

export interface SubmittedJob<Return = unknown> extends Job<Return> {
  /** The ids of its targets. */
  readonly minions: string[]
}

export interface Client {
  /** Resolves once the job is on the master's disk. Rejects if nothing matches. */
  submit<Return = unknown>(request: JobRequest): Promise<SubmittedJob<Return>>
  /** An earlier job. */
  job<Return = unknown>(jid: string): Job<Return>
  /** Ends the session that a password opened. */
  close(): Promise<void>
}

/** What a client throws. */
export interface MusterError extends Error {
  readonly name: 'MusterError'
  /** `usage` is the caller's mistake; `unavailable`, a refusal or a master out of reach; `failed`, a fault. */
  readonly kind: 'usage' | 'unavailable' | 'failed'
}

/** Nothing is sent until the client is used. */
export type Connect = (options?: ApiOptions | SocketOptions) => Client
