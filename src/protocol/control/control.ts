// The control protocol: a client sends one request, and the agent answers with a series of replies.
// A client needs only the types, so that it loads no schema.

import * as v from 'valibot'
import type { ErrorKind } from '../../base/errors.ts'
import { AuditQuery, type AuditView } from '../audit.ts'
import type { BackupPart } from '../backup.ts'
import { MinionEvent } from '../events.ts'
import type { Listing, ServedFile } from '../files.ts'
import { Call, type Rollout, Submission, Target } from '../job.ts'
import { Bytes, type Content, Count, Jid, Key, Name, Role } from '../names.ts'
import type { Outcome } from '../outcome.ts'
import type { RetryPlan } from '../retry.ts'
import type { ReturnerView } from '../returners.ts'
import type { Revision } from '../revision.ts'
import { Pin } from '../revision.ts'
import type { Signed } from '../statements.ts'
import { FileQuery } from './file-query.ts'
import { HostQuery, type HostReply } from './host-query.ts'
import { JobQuery, type SearchEnd } from './job-query.ts'
import { UserRequest, type UserView } from './user-request.ts'

/** Who asks, as Salt writes it: `root`, or `sudo_NAME` under sudo. */
const user = v.pipe(v.string(), v.maxLength(300))

/** How many reactions and jobs lie between an operator and the request. */
const depth = v.optional(Count)

/** The `digest` of the hosts that the operator agreed to. If the job would go to any others, or to fewer, nothing runs. */
const shownHosts = v.optional(v.string())

export const ShownKey = v.object({
  key: Key,
  id: v.string(),
  state: v.picklist(['accepted', 'pending', 'denied', 'rejected']),
  roles: v.array(Role),
  site: v.string(),
})

/** Whoever gives the same one to `job-watch` is the job's caller, and so gets what `pillar.get` returns unmasked. */
const answerKey = v.optional(v.pipe(v.string(), v.maxLength(128)))

export const Request = v.variant('type', [
  /** `job`, then `targets`, `output` and `notice` until no target is awaited. With `detach`, only `job`. No match: no reply. */
  v.object({
    type: v.literal('exec'),
    submission: Submission,
    user,
    depth,
    detach: v.boolean(),
    stream: v.boolean(),
    /** A function asks, and needs the returns unmasked. */
    whole: v.optional(v.boolean()),
    shownHosts,
    answerKey,
  }),
  /** `matches`. With `calls`, it is refused if a job with them would be. */
  v.object({ type: v.literal('preview'), target: Target, calls: v.optional(v.array(Call)) }),
  /** `jobs`, newest first */
  v.object({ type: v.literal('job-list'), limit: Count, query: v.optional(JobQuery) }),
  /** `job`, then `targets` in the order of their ids */
  v.object({ type: v.literal('job-show'), jid: Jid }),
  /** As `exec`, beginning with every target as it stands */
  v.object({ type: v.literal('job-watch'), jid: Jid, stream: v.boolean(), answerKey }),
  /** A `notice` that says what was done */
  v.object({
    type: v.literal('job-steer'),
    jid: Jid,
    action: v.picklist(['cancel', 'pause', 'resume']),
    user,
    /** The job's `steers` as the operator saw it. If it has been steered since, or has ended, nothing is done. */
    shownSteers: v.optional(Count),
  }),
  /** As `exec`, for a new job */
  v.object({
    type: v.literal('job-retry'),
    jid: Jid,
    includeLost: v.boolean(),
    /** Also the hosts that another retry served or is serving. */
    again: v.optional(v.boolean()),
    /** Those of the plan that the operator agreed to. If either differs now, nothing runs. */
    shown: v.optional(v.object({ hosts: v.string(), outcomes: v.string() })),
    answerKey,
    user,
    detach: v.boolean(),
    stream: v.boolean(),
  }),
  /** `retry-plan`: what `job-retry` would do now */
  v.object({ type: v.literal('job-retry-plan'), jid: Jid, includeLost: v.boolean(), again: v.optional(v.boolean()) }),
  /** `keys` */
  v.object({ type: v.literal('key-list') }),
  /** `keys`, with those that changed as they now are (a deleted one as it was), and a `notice` for each that could not */
  v.object({
    type: v.literal('key-change'),
    action: v.picklist(['accept', 'reject', 'delete']),
    keys: v.array(Key),
    /** The holders that an accepted key may replace: those that the operator was shown. */
    replacing: v.optional(v.array(Key)),
    /** These keys and the others with their ids, as the operator saw them. A key that differs now is left as it is. */
    shown: v.optional(v.array(ShownKey)),
    user: v.optional(user),
  }),
  /** `token`. A null takes the default. */
  v.object({
    type: v.literal('token-make'),
    roles: v.pipe(v.array(Role), v.minLength(1)),
    site: v.nullable(Name),
    id: v.nullable(Name),
    ttlMs: v.nullable(Count),
    uses: v.nullable(Count),
    ephemeralMs: v.nullable(Count),
    user: v.optional(user),
  }),
  /** `tokens`: those that have not expired or been revoked */
  v.object({ type: v.literal('token-list') }),
  /** A `notice`. `token` is a token's name from the list, or the token itself. */
  v.object({ type: v.literal('token-revoke'), token: v.string(), user: v.optional(user) }),
  /** About the users of the API. Each request says what answers it. */
  v.object({ type: v.literal('users'), request: UserRequest, user }),
  /** Each query says what answers it. */
  v.object({ type: v.literal('hosts'), query: HostQuery }),
  /** Any number of `audit`, newest first */
  v.object({ type: v.literal('audit'), query: AuditQuery }),
  /** A `backup` for each part */
  v.object({ type: v.literal('backup'), user }),
  /** `status` */
  v.object({ type: v.literal('status') }),
  /** `story`. No id means this host. */
  v.object({ type: v.literal('why'), id: v.nullable(v.string()) }),
  /** A runner, on a master: any `notice`, then `value` */
  v.object({ type: v.literal('run'), call: Call, user, depth }),
  /** An `event` for each that matches, and a `notice` for each gap. `since` is a cursor, a duration or a time. */
  v.object({ type: v.literal('events'), glob: v.string(), since: v.nullable(v.string()), follow: v.boolean() }),
  /** From a minion's outbox: `taken` */
  v.object({ type: v.literal('event-send'), events: v.array(MinionEvent) }),
  /** Each query says what answers it. */
  v.object({ type: v.literal('files'), query: FileQuery }),
  /** `pillar`: the asker's own, for these encoded grains, sealed to a one-time X25519 key */
  v.object({
    type: v.literal('pillar'),
    pillarenv: v.nullable(v.string()),
    grains: Bytes,
    sealTo: Key,
    pin: v.optional(Pin),
  }),
  /** `mine`, any number of times */
  v.object({ type: v.literal('mine-get'), target: Target, names: v.array(v.string()) }),
  /** A function, on this host: `value` */
  v.object({ type: v.literal('call'), calls: v.pipe(v.array(Call), v.minLength(1)), user, depth }),
])
export type Request = v.InferOutput<typeof Request>
export type RequestOf<Type extends Request['type']> = Extract<Request, { type: Type }>

export interface JobView {
  jid: string
  target: Target
  calls: Call[]
  user: string
  /** The id of the master that dispatches it. */
  issuer: string
  /** The id of the minion that asked for it, if one did. */
  origin: string | null
  submittedAtMs: number
  targetCount: number
  rollout: Rollout | null
  /** Its deadlines and returners, as in a `Submission`. Only a master gives them, and only for `job-show`. */
  terms?: Pick<Submission, 'timeoutMs' | 'deliverWithinMs' | 'returners'>
  /** What it reads of the git remotes. */
  git?: Revision
  /** The jid of the job that this one retries. */
  retryOf?: string
  /** The jids of the jobs that retry this one, oldest first. Left out while there are none. */
  retries?: string[]
  /** It reaches past the site of the site master that answers, which cannot pause or resume it. Only for `job-show`. */
  beyondSite?: true
  /** How often it has been paused, resumed or cancelled. Left out until then. */
  steers?: number
  state: 'active' | 'paused' | 'cancelling' | 'done'
  /** How many targets have each outcome. */
  counts: Partial<Record<Outcome, number>>
}

/** A target may be sent many times as it moves on. The last one counts. */
export interface TargetView {
  id: string
  /** Null for an id that the fleet does not know. */
  site: string | null
  outcome: Outcome
  /** Targets with one cause, such as a relay that is cut off, have the very same reason. */
  reason: string | null
  /** Waits under `--deliver-within` for its minion to come back, so that no one awaits it. */
  held: boolean
  retcode: number | null
  /** The encoded return, or the output so far of a job that was stopped. */
  value: Uint8Array | null
  /** Set if the return is large. `value` then only says so, and the `result` query gives the return. */
  spooled?: Content
  /** With `whole`: the secrets in `value`, for the asker to mask in its own report. */
  secrets?: string[]
  durationMs: number | null
  /** The ids of the relays that the result came through, from the master down. */
  via: string[]
}

export interface KeyView {
  key: Key
  id: string
  /** `denied` claims an id that another key holds. Accepting it replaces the holder. */
  state: 'accepted' | 'pending' | 'denied' | 'rejected'
  fingerprint: string
  roles: Role[]
  site: string
  /** The key of the master that answers. */
  local: boolean
}

export interface TokenView {
  name: string
  roles: Role[]
  site: string | null
  id: string | null
  expiresAtMs: number
  uses: number | null
  used: number
  ephemeralMs: number | null
  madeBy: string
}

/** A master or a relay, with what hangs below it. Each stands once in the tree. */
export interface NodeView {
  id: string
  roles: Role[]
  site: string
  version: string | null
  /** Why it is out of reach, or null while it is up. */
  down: string | null
  minionsUp: number
  /** The minions that are down and were last linked here. */
  minionsDown: { id: string; reason: string }[]
  children: NodeView[]
}

export interface StatusView {
  id: string
  roles: Role[]
  /** Null until this host is enrolled. */
  site: string | null
  fleet: string | null
  /** Of its fleet, or else of the one that it asks to join. */
  fleetFingerprint?: string | null
  version: string
  /** One for each `--join` address and master that this host dials. */
  uplinks: { address: string; linked: boolean; detail: string }[]
  /** On a master: itself, then the other masters. Empty elsewhere. */
  tree: NodeView[]
  /** Null on a host that is no master. */
  minions: { up: number; down: number; pending: number } | null
  openJobs: number
  /** Only on a master. */
  returners?: ReturnerView[]
  /** Clones, conflicting ids, a full disk: whatever needs an operator. */
  warnings: string[]
}

export type Reply =
  | { type: 'job'; job: JobView }
  | { type: 'targets'; targets: TargetView[] }
  /** A piece of a target's output. It may end in the middle of a line. */
  | { type: 'output'; id: string; text: string }
  | { type: 'notice'; text: string }
  | { type: 'event'; tag: string; data: Uint8Array; cursor: string }
  | { type: 'taken'; count: number }
  | { type: 'matches'; ids: string[]; digest?: string }
  | { type: 'jobs'; jobs: JobView[]; end?: SearchEnd }
  | { type: 'retry-plan'; plan: RetryPlan }
  | { type: 'keys'; keys: KeyView[] }
  | { type: 'token'; token: string }
  | { type: 'tokens'; tokens: TokenView[] }
  | { type: 'users'; users: UserView[] }
  | HostReply
  | { type: 'status'; status: StatusView }
  | { type: 'backup'; part: BackupPart }
  | { type: 'audit'; records: AuditView[] }
  /** `healthy` is false when the story explains a silence. */
  | { type: 'story'; id: string; healthy: boolean; lines: { label: string; text: string }[] }
  | { type: 'environments'; names: string[] }
  | ({ type: 'listing' } & Partial<Listing>)
  | { type: 'survey'; contents: (Content | null)[] }
  /** With a `key`, the ticket is for the file as that key seals it. */
  | { type: 'file'; file: ServedFile; ticket: Signed | null; key?: Uint8Array }
  | { type: 'bytes'; bytes: Uint8Array }
  /** `options` are the master's settings for states. */
  | {
      type: 'pillar'
      sealedBy: Key
      sealed: Uint8Array
      options?: { sealedBy: Key; sealed: Uint8Array }
      /** The secrets in it that no key names, and the master's `secret_keys`. */
      secrets?: { sealedBy: Key; sealed: Uint8Array }
      /** The top-level keys that a pillar stack looked up. */
      stackKeys?: { sealedBy: Key; sealed: Uint8Array }
      revision?: string
    }
  | { type: 'revision'; revision: string }
  | { type: 'mine'; found: [id: string, name: string, value: Uint8Array][] }
  | ValueReply
  /** A piece of a `value` that is too large for one frame. The last has all the rest of that reply. */
  | { type: 'part'; bytes: Uint8Array; whole: ValueReply | null }

type ValueReply = { type: 'value'; value: Uint8Array; retcode: number; secrets?: string[] }

export type ReplyOf<Type extends Reply['type']> = Extract<Reply, { type: Type }>

/** On the socket, the replies are followed by one of these. Without it, the agent went away. */
export type Ending = { type: 'end' } | { type: 'error'; kind: ErrorKind; message: string }

/** Throws a `MusterError` for the client to show. The signal fires when the client has gone. */
export type Control = (request: Request, signal: AbortSignal) => AsyncIterable<Reply>

/** For replies from a master, whose word is trusted: it only tells them from what is no reply at all. */
export function isReply(item: unknown): item is Reply {
  return typeof item === 'object' && item !== null && 'type' in item && typeof item.type === 'string'
}
