// Everything that is signed, by purpose. A signature covers the purpose, the fleet and the body.

import * as v from 'valibot'
import { limits } from '../base/limits.ts'
import { Ticket } from './control/file-query.ts'
import { Call, Target } from './job.ts'
import { Bytes, Content, Count, Jid, Key, Milliseconds, Name, Roles } from './names.ts'
import { RosterRecord } from './records.ts'
import { RetryLink } from './retry.ts'
import { RevisionId } from './revision.ts'
import { Mark, Milestone, Tenancy } from './tenancy.ts'

export const bytesUpTo = (max: number) =>
  v.pipe(
    Bytes,
    v.check((bytes) => bytes.length <= max),
  )

export const Signed = v.object({ by: Key, body: Bytes, signature: bytesUpTo(64) })
export type Signed = v.InferOutput<typeof Signed>

/** A random name: of one run of an agent (its boot id), of a link, or of a question. */
export const Nonce = v.pipe(v.string(), v.maxLength(32))
export const Text = v.pipe(v.string(), v.maxLength(2000))

/** What a key asks to be. The key signs it, and so does the token if there is one. */
export const Claim = v.object({
  key: Key,
  id: Name,
  site: v.nullable(Name),
  roles: Roles,
})
export type Claim = v.InferOutput<typeof Claim>

/** A master's or relay's links to other masters and relays. */
export const Advert = v.object({
  serial: Count,
  boot: Nonce,
  version: Text,
  links: v.array(v.object({ peer: Key, id: Nonce })),
  /** The peers whose links it has given up since its last advert, each with how long it had been silent. */
  silent: v.optional(v.array(v.tuple([Key, Count]))),
  /** The nodes that it found at its `--join` addresses. */
  parents: v.array(Key),
  /** The optional payload types that the node answers, which some releases ignore. */
  answers: v.optional(v.array(Text)),
})
export type Advert = v.InferOutput<typeof Advert>

export const Envelope = v.object({
  jid: Jid,
  /** The targets' short names, one after another. */
  targets: v.string(),
  /** The start deadline, on the clock of this boot of the issuer. */
  boot: Nonce,
  startByMs: Milliseconds,
  /** No envelope of this job is valid for longer after it is signed. */
  windowMs: Count,
  calls: v.array(Call),
  user: Text,
  /** How many jobs lie between an operator and this one. */
  depth: Count,
  stream: v.boolean(),
  /** When it was signed, on the issuer's clock. */
  atMs: v.optional(Milliseconds),
  /** For targets whose key has lately changed tenant: the short name, and the one run that may start the job. */
  tenants: v.optional(v.array(v.tuple([Nonce, Nonce]))),
  /** The revision of the git remotes, if the issuer has any. */
  revision: v.optional(RevisionId),
  retry: v.optional(RetryLink),
  /** If set, the job is to be stopped, for this reason. Only then may the signer be another master than the issuer. */
  cancel: v.nullable(v.object({ issuer: Key, reason: Text })),
  /** The key to the `box` is the site's, or else is `wrapped` once for each target, in their order. */
  sealed: v.optional(
    v.object({
      box: Bytes,
      site: v.optional(v.object({ series: Nonce, step: Count })),
      wrapped: v.optional(Bytes),
    }),
  ),
  /** A probe tests for a minion that predates sealing: no other runs it. */
  probe: v.optional(v.boolean()),
})
export type Envelope = v.InferOutput<typeof Envelope>

/** What a sealed envelope has in its box, and leaves blank outside. */
export const SealedPart = v.pick(Envelope, ['boot', 'calls', 'user'])
export type SealedPart = v.InferOutput<typeof SealedPart>

const SiteKey = v.object({ series: Nonce, step: Count, key: Bytes })
export type SiteKey = v.InferOutput<typeof SiteKey>

export const Report = v.object({
  jid: Jid,
  outcome: v.picklist(['running', 'ok', 'failed', 'cancelled', 'interrupted', 'refused']),
  reason: v.nullable(Text),
  /**
   * False if the job never started. Only the issuer takes such a report, as only it knows that none came before.
   * While running: false unless the minion has a record of the job, which a restart would report from.
   */
  started: v.boolean(),
  retcode: v.nullable(v.pipe(v.number(), v.safeInteger())),
  value: v.nullable(bytesUpTo(limits.resultMaxBytes + limits.resultSlackBytes)),
  /** The encoded return, if it is too large for a report. `value` then only says so. */
  spooled: v.optional(
    v.pipe(
      Content,
      v.check(({ size }) => size <= limits.largeResultMaxBytes + limits.resultSlackBytes),
    ),
  ),
  /** The return with its secrets, sealed to the call's `sealTo`. Null if it was too large. */
  whole: v.optional(v.nullable(v.object({ sealedBy: Key, sealed: bytesUpTo(limits.resultMaxBytes + 16) }))),
  durationMs: v.nullable(Count),
  pid: v.nullable(Count),
  /** While running: the minion expects to be away for this long. */
  absenceMs: v.nullable(Count),
  /** A refusal with no tombstone behind it holds only for this boot of the issuer, whose deadline has passed. */
  onlyBoot: v.nullable(Nonce),
  /** In a report that the job did not start or end: the run that says so, since a copy of the host could say it too. */
  run: v.optional(Nonce),
})
export type Report = v.InferOutput<typeof Report>

const Ack = v.object({ jid: Jid, targets: v.string(), boot: Nonce, nowMs: Milliseconds, mark: v.optional(Mark) })
export type Ack = v.InferOutput<typeof Ack>

const Time = v.object({
  to: Key,
  nonce: Nonce,
  boot: Nonce,
  nowMs: Milliseconds,
  pillarSpreadMs: v.optional(Count),
  tenancy: v.optional(Tenancy),
  /** Only a master that predates sealing leaves it out. */
  seals: v.optional(v.boolean()),
  /** Only in an answer that is sealed. */
  siteKey: v.optional(SiteKey),
})
export type Time = v.InferOutput<typeof Time>

const Steer = v.object({
  jid: Jid,
  action: v.picklist(['cancel', 'pause', 'resume']),
  user: Text,
  /** The job's `steers` as the signer saw it, so that a pause or resume cannot be played again. */
  steers: Count,
})
export type Steer = v.InferOutput<typeof Steer>

/** A minion's control request to a master. Asking again under one id reads on from `next`. */
const Ask = v.object({
  to: Key,
  id: Nonce,
  boot: Nonce,
  atMs: Milliseconds,
  request: bytesUpTo(limits.argumentsMaxBytes),
  depth: Count,
  next: Count,
})
export type Ask = v.InferOutput<typeof Ask>

const Answer = v.object({
  to: Key,
  id: Nonce,
  first: Count,
  replies: v.array(Bytes),
  ended: v.boolean(),
  error: v.nullable(v.object({ kind: v.picklist(['usage', 'unavailable', 'failed']), message: v.string() })),
})
export type Answer = v.InferOutput<typeof Answer>

/** `allow` is the target that a reader must match. `value` is encoded, and masters pass it on unread. */
const MineEntry = v.object({ name: v.string(), allow: v.nullable(Target), value: Bytes })
export type MineEntry = v.InferOutput<typeof MineEntry>

export const ScheduledRun = v.object({ name: Text, call: Call, returners: v.array(Text), startedAtMs: Count })
export type ScheduledRun = v.InferOutput<typeof ScheduledRun>

const schemas = {
  record: RosterRecord,
  claim: Claim,
  advert: Advert,
  envelope: Envelope,
  report: Report,
  output: v.object({ jid: Jid, offset: Count, text: v.string() }),
  ack: Ack,
  time: Time,
  mark: Milestone,
  grains: v.object({ serial: Count, grains: bytesUpTo(limits.grainsMaxBytes) }),
  mine: v.object({ serial: Count, entries: v.array(MineEntry) }),
  /** The jid for a run of a minion's schedule, which the minion knows as `run`. */
  numbering: v.object({ to: Key, run: Jid, jid: Jid }),
  scheduled: v.object({ run: ScheduledRun, numbering: Signed, report: Signed }),
  steer: Steer,
  ask: Ask,
  answer: Answer,
  ticket: Ticket,
}

export type Purpose = keyof typeof schemas
export type Statements = { [P in Purpose]: v.InferOutput<(typeof schemas)[P]> }
export const STATEMENTS: { [P in Purpose]: v.GenericSchema<unknown, Statements[P]> } = schemas
