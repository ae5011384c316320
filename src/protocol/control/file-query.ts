// What is asked of a master about files and large results, and the tickets by which their content moves.

import * as v from 'valibot'
import { limits } from '../../base/limits.ts'
import { Bytes, Content, Jid, Key, Milliseconds } from '../names.ts'
import { Pin } from '../revision.ts'

const Path = v.pipe(v.string(), v.maxLength(4096))
const Offer = v.pipe(v.string(), v.maxLength(32))
/** A master with git remotes follows its answer to a query without one with the `revision` that it read. */
const pin = v.optional(Pin)

export const FileQuery = v.variant('type', [
  /** `environments` */
  v.object({ type: v.literal('environments'), pin }),
  /** Any number of `listing` */
  v.object({ type: v.literal('list'), saltenv: Path, folder: Path, pin }),
  /** `file`, or nothing if there is none */
  v.object({ type: v.literal('find'), saltenv: Path, path: Path, pin }),
  /** `survey`: the content of each path, or null. It gives no ticket. */
  v.object({
    type: v.literal('survey'),
    saltenv: Path,
    paths: v.pipe(v.array(Path), v.maxLength(limits.surveyMaxFiles)),
    pin,
  }),
  /** `file`, for a target of this `muster cp` job */
  v.object({ type: v.literal('sent'), jid: Jid, content: Content }),
  /** Nothing, once the master has pulled what the minion offers */
  v.object({ type: v.literal('push'), name: Path, offer: Offer, content: Content }),
  /** For the operator: a `file` for each of the master's own, of which it now keeps a copy to send */
  v.object({ type: v.literal('stage'), paths: v.array(Path) }),
  /** For the operator: one target's large return, as `bytes` */
  v.object({ type: v.literal('result'), jid: Jid, id: v.string() }),
])
export type FileQuery = v.InferOutput<typeof FileQuery>

const Source = v.variant('type', [
  // The signer holds these, and relays cache them.
  v.object({ type: v.literal('root'), saltenv: Path, path: Path, pin }),
  v.object({ type: v.literal('sent') }),
  // The signer reads these, and no one between keeps them.
  v.object({ type: v.literal('result'), jid: Jid, minion: Key }),
  v.object({ type: v.literal('push'), offer: Offer }),
])

/** A master's leave for one node to read one content. Knowing a hash gives no right to it. */
export const Ticket = v.object({
  reader: Key,
  holder: Key,
  content: Content,
  source: Source,
  /** On the clock of this boot of the signer. */
  expiry: v.optional(v.object({ boot: v.string(), atMs: Milliseconds })),
  /** For a master's file that goes sealed: a `SealedSource`, which only the signer can open. `content` is the ciphertext. */
  sealedSource: v.optional(Bytes),
  /** For what a master reads from a minion: it is to be sealed with the keys that the two share. */
  sealedUp: v.optional(v.boolean()),
})
export type Ticket = v.InferOutput<typeof Ticket>

/** Where a master finds a file, and what it must be. */
export const SealedSource = v.pick(Ticket, ['reader', 'content', 'source'])
export type SealedSource = v.InferOutput<typeof SealedSource>
