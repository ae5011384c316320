// What travels on a link. docs/protocol.md says when each is sent.
import * as v from 'valibot'
import { limits } from '../base/limits.ts'
import { decode } from '../value/codec.ts'
import { AuditRecord } from './audit.ts'
import { tagged as kind } from './control/rpc.ts'
import { AdvertisedRules, SharedEvent } from './events.ts'
import { AcceptedGrains } from './held-grains.ts'
import { Change } from './history.ts'
import { Bytes, Count, Jid, Key, Milliseconds, Roles } from './names.ts'
import { Setup } from './setup.ts'
import { bytesUpTo, Nonce, Signed, STATEMENTS, Text } from './statements.ts'
import { Bid, Mark } from './tenancy.ts'

const UNKNOWN = v.never()

function typeOf(item: unknown): unknown {
  return typeof item === 'object' && item !== null && 'type' in item ? item.type : undefined
}

/** As `v.variant`, but by look-up: that one tries each kind in turn, and describing the misses costs most. */
function oneKindOf<Kind extends v.GenericSchema & { entries: { type: { literal: string } } }>(kinds: Kind[]) {
  const byType = new Map<unknown, Kind>(kinds.map((each) => [each.entries.type.literal, each]))
  return Object.assign(
    v.lazy((item) => byType.get(typeOf(item)) ?? UNKNOWN),
    { byType },
  )
}

/** A relay passes a stranger's claim on unread, so it must be small. */
const SignedClaim = v.object({ ...Signed.entries, body: bytesUpTo(4096) })

const SignedMine = v.object({ ...Signed.entries, body: bytesUpTo(limits.mineMaxBytes) })

const Serials = v.array(v.tuple([Key, Count]))

/** `fatal` tells a host with no grant that asking again is of no use. */
const Verdict = v.object({ state: v.picklist(['pending', 'denied', 'rejected', 'waiting', 'fatal']), text: Text })
export type Verdict = v.InferOutput<typeof Verdict>

export const Message = oneKindOf([
  kind('hello', {
    fleet: v.nullable(Text),
    version: Text,
    /** The oldest and the newest protocol that the dialler speaks. */
    protocols: v.tuple([Count, Count]),
    boot: Nonce,
    roles: Roles,
    /** `probe` asks for a link only if this node has a route to a master; `returns`, for one that carries results. */
    purpose: v.picklist(['link', 'probe', 'returns']),
    /** The dialler's grant, and those of the masters behind it, in case the listener has yet to hear of them. */
    grants: v.pipe(v.array(Signed), v.maxLength(16)),
    /** The digests of the records about masters that the dialler holds. */
    holds: v.array(Text),
    claim: SignedClaim,
    proof: v.nullable(SignedClaim),
    grainsSerial: Count,
  }),
  kind('welcome', { link: Nonce, boot: Nonce, founding: Signed, records: v.array(Signed) }),
  kind('wait', { verdict: Verdict }),
  /** A host in no fleet asks this before its hello, and `credentials` proves the listener's fleet. */
  kind('credentials-wanted', {}),
  kind('credentials', { founding: Signed, grants: v.pipe(v.array(Signed), v.maxLength(4096)) }),
  /** `duplicate`: the two have a link already. `stalled`: the sender gave up on a silent link. */
  kind('goodbye', { code: v.picklist(['stopping', 'refused', 'fatal', 'duplicate', 'stalled', 'moved']), text: Text }),
  kind('heartbeat', {}),

  kind('records', { records: v.array(Signed) }),
  /** `revocations` are for a minion to keep. A relay asks with `records-wanted` for those in a hello that it lacks. */
  kind('revocations', { records: v.array(Signed) }),
  kind('records-wanted', { digests: v.array(Text) }),
  kind('records-held', { records: v.array(Signed) }),
  /** To a master that has dialled with a revoked key: the records that say so. */
  kind('retired', { records: v.array(Signed) }),
  kind('roster-digests', { digests: Bytes }),
  kind('roster-holds', { buckets: v.pipe(v.array(Count), v.maxLength(256)), digests: v.array(Text) }),
  kind('adverts', { adverts: v.array(Signed) }),
  kind('routed', {
    path: v.pipe(v.array(Key), v.minLength(2), v.maxLength(limits.routeMaxHops + 1)),
    /** The minion that sent the payload up, as the first node of the path claims. */
    from: v.nullable(Key),
    /** The minions that the last node hands the payload to. With none, it is for that node itself. */
    to: v.array(Key),
    payload: Bytes,
  }),

  /** Well under a frame, since a relay adds a path to it, and must not lose its own link over that. */
  kind('up', { to: Key, payload: bytesUpTo(limits.frameMaxBytes / 2) }),
  kind('down', { payload: Bytes }),
  /**
   * The masters that a minion can reach. `epoch` changes whenever something on the way to one may have been lost.
   * The way to a `direct` one passes only masters.
   */
  kind('masters', { masters: v.array(v.object({ key: Key, epoch: Text, direct: v.boolean() })) }),

  kind('pull', { id: Count, serials: Serials, skip: v.array(Key) }),
  /** The sender's `mark` covers its own entries, so whoever holds one of its jobs can show it a rollback. */
  kind('changes', { id: Count, changes: v.array(Change), serials: Serials, mark: v.optional(Mark) }),
  kind('audit-pull', { serials: Serials }),
  kind('audit-records', { origin: Key, records: v.array(AuditRecord) }),
  kind('events-pull', { after: Count }),
  kind('events', { events: v.array(SharedEvent), reached: Count }),
  kind('duties', { duties: v.array(AdvertisedRules) }),
  kind('grains-held', { serials: Serials }),
  kind('grains-shared', { grains: v.array(Signed) }),
  kind('accepted-held', { ranks: Serials }),
  kind('accepted-shared', { records: v.array(v.tuple([Key, AcceptedGrains])) }),
  /** `extracts` are a site master's stamps of what it has of other sites. */
  kind('mine-held', { serials: Serials, extracts: v.optional(v.array(v.tuple([Key, Nonce]))) }),
  kind('mine-extracts', { extracts: v.array(v.tuple([Key, STATEMENTS.mine])) }),
  kind('mine-shared', { mines: v.array(SignedMine) }),
])
export type Message = v.InferOutput<typeof Message>
export type MessageOf<T extends Message['type']> = Extract<Message, { type: T }>

export const Attachment = v.object({
  key: Key,
  link: Nonce,
  boot: Nonce,
  address: Text,
  version: Text,
  grainsSerial: Count,
  /** The address of a second agent that was turned away with the same key. */
  clone: v.nullable(Text),
})
export type Attachment = v.InferOutput<typeof Attachment>

/** How a minion's link ended. `doubtful`: the fault may have been the node's own, so the minion is expected back. */
/** The link ended `agoMs` ago, and had then been silent for `unheardMs`. */
const Departure = v.object({ key: Key, how: Text, agoMs: Count, doubtful: v.boolean(), unheardMs: v.optional(Count) })
export type Departure = v.InferOutput<typeof Departure>

/** What goes from end to end, inside `routed`, `up` and `down`. The nodes between do not read it. */
export const Payload = oneKindOf([
  kind('offer', { signed: Signed }),
  kind('ack', { signed: Signed }),
  kind('time', { signed: Signed }),
  kind('answer', { signed: Signed }),
  kind('grains-wanted', { master: Key }),
  kind('bid-wanted', { master: Key }),
  kind('mine-serial', { master: Key, serial: Count }),
  kind('numbering', { signed: Signed }),

  kind('report', { signed: Signed }),
  kind('output', { signed: Signed }),
  kind('grains', { signed: Signed }),
  /** With `signed` null, the minion only asks which serial the master has. */
  kind('mine', { signed: v.nullable(SignedMine) }),
  kind('jids-wanted', { runs: v.pipe(v.array(Jid), v.minLength(1), v.maxLength(limits.scheduledResultsAtOnce)) }),
  kind('scheduled', { signed: Signed }),
  kind('ask', { signed: Signed }),
  /** The `box` holds the question once more. A master that predates sealing reads the rest, and any other the box. */
  kind('time-wanted', { nonce: Nonce, wallMs: Milliseconds, bid: v.optional(Bid), box: v.optional(Bytes) }),

  /** Another payload, which only the other end can open, and only this end can have sealed. */
  kind('sealed-up', { box: Bytes }),
  kind('sealed-down', { master: Key, box: Bytes }),

  /** An echo queues behind all that its sender had passed up. `shedding`: it has lately dropped some of that. */
  kind('echo-wanted', { askedMs: Milliseconds }),
  kind('echo', { askedMs: Milliseconds, shedding: v.boolean() }),
  kind('census', { id: Nonce }),
  /** Serial 0 is the whole census; each later one is a change to it. */
  kind('presence', {
    census: Nonce,
    serial: Count,
    attached: v.array(Attachment),
    departed: v.array(Departure),
    mark: v.optional(Mark),
  }),
  kind('mark', { mark: Mark }),
  /** Every master in reach hears of a candidate, and the `lead` decides on its token. */
  kind('enrol', { claim: Signed, proof: v.nullable(Signed), address: Text, lead: v.boolean() }),
  kind('verdict', { key: Key, verdict: Verdict }),
  kind('steer', { signed: Signed }),
  /** `detail` names the environments whose files are wanted. A site master gets no `setup`, but what is `differing`. */
  kind('setup-wanted', { id: Nonce, detail: v.array(Text) }),
  kind('setup', { id: Nonce, setup: v.nullable(Setup), differing: v.array(Text) }),
])
export type Payload = v.InferOutput<typeof Payload>
export type PayloadOf<T extends Payload['type']> = Extract<Payload, { type: T }>

/** Without `abortEarly`, each wrong item of a long list would be described, at some hundred times its size. */
const FIRST_FAULT = { abortEarly: true }

/** Reads a frame, which is a list of messages. It passes over the types of a later release, and throws on all else. */
export function readFrame(frame: Uint8Array): Message[] {
  const items = decode(frame)
  if (!Array.isArray(items)) throw new Error('a frame is a list of messages')
  const isLater = (type: unknown): boolean => typeof type === 'string' && !Message.byType.has(type)
  return items.filter((item) => !isLater(typeOf(item))).map((item) => v.parse(Message, item, FIRST_FAULT))
}

/** Undefined for bytes that do not hold what the schema describes. */
export function readChecked<T>(schema: v.GenericSchema<unknown, T>, bytes: Uint8Array): T | undefined {
  try {
    return v.parse(schema, decode(bytes), FIRST_FAULT)
  } catch {
    return undefined
  }
}
