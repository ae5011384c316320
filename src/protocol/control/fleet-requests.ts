// The requests that jobs, states and modules make of a master, and their replies. Features declare all others themselves.

import * as v from 'valibot'
import { Call, Submission } from '../job.ts'
import { Bytes, Content, Count, Jid, Key } from '../names.ts'
import { Pin } from '../revision.ts'
import { Signed } from '../statements.ts'
import { FileQuery } from './file-query.ts'
import { DepthField, isTagged, tagged, UserField } from './rpc.ts'
import { JobView, TargetView } from './views.ts'

/** Whoever gives the same key to `job-watch` counts as the job's caller, and sees `pillar.get` unmasked. */
export const AnswerKey = v.optional(v.pipe(v.string(), v.maxLength(128)))

export const ExecRequest = tagged('exec', {
  submission: Submission,
  user: UserField,
  depth: DepthField,
  detach: v.boolean(),
  stream: v.boolean(),
  /** Set when a function is the caller, and needs the returns unmasked. */
  whole: v.optional(v.boolean()),
  /** The `hostsDigest` of the hosts that the operator agreed to. If the job's hosts differ, nothing runs. */
  shownHosts: v.optional(v.string()),
  answerKey: AnswerKey,
})

export const SteerRequest = tagged('job-steer', {
  jid: Jid,
  action: v.picklist(['cancel', 'pause', 'resume']),
  user: UserField,
  /** The job's `steers` as the operator saw it. If it has been steered since, or has ended, nothing is done. */
  shownSteers: v.optional(Count),
})

export const RunRequest = tagged('run', { call: Call, user: UserField, depth: DepthField })

export const FilesRequest = tagged('files', { query: FileQuery })

/** For the asker's own pillar, with these encoded grains, sealed to a one-time X25519 key. */
export const OwnPillarRequest = tagged('pillar', {
  pillarenv: v.nullable(v.string()),
  grains: Bytes,
  sealTo: Key,
  pin: v.optional(Pin),
})

export type FleetRequest = v.InferOutput<
  typeof ExecRequest | typeof SteerRequest | typeof RunRequest | typeof FilesRequest | typeof OwnPillarRequest
>
export type FleetRequestOf<Type extends FleetRequest['type']> = Extract<FleetRequest, { type: Type }>

const Texts = v.array(v.string())

export const NoticeReply = tagged('notice', { text: v.string() })

/** A piece of a target's or a runner's output. It may end in the middle of a line. */
export const OutputReply = tagged('output', { id: v.string(), text: v.string() })

export const ValueReply = tagged('value', { value: Bytes, retcode: v.number(), secrets: v.optional(Texts) })

/** A piece of a `value` reply that is too large for one frame. The last has the reply's other fields in `whole`. */
const PartReply = tagged('part', { bytes: Bytes, whole: v.nullable(ValueReply) })

export const JOB_REPLIES = [
  tagged('job', { job: JobView }),
  tagged('targets', { targets: v.array(TargetView) }),
  OutputReply,
  NoticeReply,
]
export type JobReply = v.InferOutput<(typeof JOB_REPLIES)[number]>

export const FILE_REPLIES = [
  tagged('environments', { names: Texts }),
  tagged(
    'listing',
    v.partial(
      v.object({ files: Texts, dirs: Texts, links: v.array(v.tuple([v.string(), v.string()])), outside: Texts }),
    ).entries,
  ),
  tagged('survey', { contents: v.array(v.nullable(Content)) }),
  /** With a `key`, the ticket is for the file as that key seals it. */
  tagged('file', {
    file: v.object({ ...Content.entries, mode: v.number() }),
    ticket: v.nullable(Signed),
    key: v.optional(Bytes),
  }),
  tagged('bytes', { bytes: Bytes }),
  tagged('revision', { revision: v.string() }),
]
export type FileReply = v.InferOutput<(typeof FILE_REPLIES)[number]>

const SealedPart = v.object({ sealedBy: Key, sealed: Bytes })

export const PillarReply = tagged('pillar', {
  ...SealedPart.entries,
  /** The master's settings for states. */
  options: v.optional(SealedPart),
  /** The pillar's secrets that are not recognised by their keys, and the master's `secret_keys`. */
  secrets: v.optional(SealedPart),
  /** The top-level keys that a pillar stack looked up. */
  stackKeys: v.optional(SealedPart),
  revision: v.optional(v.string()),
})

const FLEET_REPLIES = [...JOB_REPLIES, ...FILE_REPLIES, PillarReply, ValueReply, PartReply]
export type FleetReply = v.InferOutput<(typeof FLEET_REPLIES)[number]>
export type FleetReplyOf<Type extends FleetReply['type']> = Extract<FleetReply, { type: Type }>

/** A reply of an unlisted type passes unchecked: it is a feature's, whose caller checks it, or a later release's. */
export function isReply(item: unknown): item is FleetReply {
  const schema = isTagged(item) ? FLEET_REPLIES.find(({ entries }) => entries.type.literal === item.type) : undefined
  return schema ? v.is(schema, item) : isTagged(item)
}
