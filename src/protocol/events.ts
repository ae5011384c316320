// Events as minions send them, and as masters store and share them.
import * as v from 'valibot'
import { limits } from '../base/limits.ts'
import { Bytes, Count, Jid, Key, Name } from './names.ts'
import { bytesUpTo, Nonce, Text } from './statements.ts'

const Tag = v.pipe(v.string(), v.minLength(1), v.maxLength(limits.eventTagMaxChars))

/** An event in a minion's outbox. */
export const MinionEvent = v.object({
  /** Together with the minion's key, the nonce identifies the event however often it is sent. */
  nonce: Nonce,
  /** Null for the event that the agent has started, whose tag the master makes. */
  tag: v.nullable(Tag),
  data: bytesUpTo(limits.eventMaxBytes),
  /** The job that fired it. */
  jid: v.nullable(Jid),
  depth: Count,
  /** The master that acts on the event: null until it is first sent, and never changed after. */
  owner: v.nullable(Key),
  /** When it was first sent, on its owner's wall clock. */
  triedAtMs: v.optional(Count),
})
export type MinionEvent = v.InferOutput<typeof MinionEvent>

/** Any event but a job's. Every master that may see it holds a copy. */
export const SharedEvent = v.object({
  type: v.literal('event'),
  id: v.pipe(v.string(), v.maxLength(400)),
  /** The master that first stored the event. */
  origin: Key,
  /** The one master that acts on it. */
  owner: Key,
  atMs: Count,
  /** When the minion first sent the event, on its owner's wall clock. An owner restored since may have had it. */
  triedAtMs: v.optional(Count),
  tag: v.pipe(v.string(), v.maxLength(2 * limits.eventTagMaxChars)),
  /** An encoded dict. */
  data: Bytes,
  jid: v.nullable(Jid),
  minion: v.nullable(Name),
  /** The site whose masters see it. Masters of the whole fleet see all. */
  site: v.nullable(Name),
  depth: Count,
  /** If set, readers are not shown this copy: it asks its owner to react to the event for these tag globs. */
  handover: v.nullable(v.array(Text)),
})
export type SharedEvent = v.InferOutput<typeof SharedEvent>

/** Stands for the events of one write to a job. They are made from the history when they are read. */
export const JobPointer = v.object({
  type: v.literal('job'),
  jid: Jid,
  owner: Key,
  isNew: v.boolean(),
  /** The targets that this write closed: those with a return, and those without. */
  returned: v.array(v.string()),
  silent: v.array(v.string()),
})
export type JobPointer = v.InferOutput<typeof JobPointer>

export const LogEntry = v.object({
  /** On this master's wall clock, but never below the previous entry's. */
  loggedAtMs: Count,
  /** The size of all the entries before it, deleted or not. */
  offsetBytes: Count,
  item: v.variant('type', [SharedEvent, JobPointer]),
})
export type LogEntry = v.InferOutput<typeof LogEntry>

/** Salt's `reactor` setting: each glob of tags, with its files. */
export const ReactorRule = v.object({ glob: Text, files: v.array(Text) })
export type ReactorRule = v.InferOutput<typeof ReactorRule>

/** What one master is set up to do about events, which the others must know so that only one does it. */
export const AdvertisedRules = v.object({
  master: Key,
  /** Rises with each change. */
  serial: Count,
  rules: v.array(ReactorRule),
  presence: v.boolean(),
})
export type AdvertisedRules = v.InferOutput<typeof AdvertisedRules>
