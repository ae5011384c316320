// What is asked of a master about files and large results, and the tickets by which their content moves.

import * as v from 'valibot'
import { limits } from '../../base/limits.ts'
import { Bytes, Content, Jid, Key, Milliseconds } from '../names.ts'
import { Pin } from '../revision.ts'

const Path = v.pipe(v.string(), v.maxLength(4096))
const Offer = v.pipe(v.string(), v.maxLength(32))
/** If a query has no pin, a master with git remotes follows its answer with the `revision` that it read. */
const pin = v.optional(Pin)

export const FileQuery = v.variant('type', [
  /** Answered with `environments` */
  v.object({ type: v.literal('environments'), pin }),
  /** Answered with any number of `listing` */
  v.object({ type: v.literal('list'), saltenv: Path, folder: Path, pin }),
  /** Answered with `file`, or nothing if there is none */
  v.object({ type: v.literal('find'), saltenv: Path, path: Path, pin }),
  /** Answered with `survey`: each path's hash and size, or null. It gives no ticket. */
  v.object({
    type: v.literal('survey'),
    saltenv: Path,
    paths: v.pipe(v.array(Path), v.maxLength(limits.surveyMaxFiles)),
    pin,
  }),
  /** Answered with `file`, for a target of this `muster cp` job */
  v.object({ type: v.literal('sent'), jid: Jid, content: Content }),
  /** Ends with no reply once the master has pulled what the minion offers */
  v.object({ type: v.literal('push'), name: Path, offer: Offer, content: Content }),
  /** For the operator: the master copies these files of its own for sending, and answers with a `file` for each */
  v.object({ type: v.literal('stage'), paths: v.array(Path) }),
  /** For the operator: one target's large return, as `bytes` */
  v.object({ type: v.literal('result'), jid: Jid, id: v.string() }),
])
export type FileQuery = v.InferOutput<typeof FileQuery>

const Source = v.variant('type', [
  // The ticket's signer holds these two kinds, and relays cache them.
  v.object({ type: v.literal('root'), saltenv: Path, path: Path, pin }),
  v.object({ type: v.literal('sent') }),
  // The ticket's signer reads these two kinds, and no node in between keeps them.
  v.object({ type: v.literal('result'), jid: Jid, minion: Key }),
  v.object({ type: v.literal('push'), offer: Offer }),
])

/** A master's permission for one node to read one content. Knowing a hash gives no right to it. */
export const Ticket = v.object({
  reader: Key,
  holder: Key,
  content: Content,
  source: Source,
  /** On the signer's monotonic clock, in that boot of the signer. */
  expiry: v.optional(v.object({ boot: v.string(), atMs: Milliseconds })),
  /** For a sealed file: a `SealedSource` that only the signer can open. `content` then names the ciphertext. */
  sealedSource: v.optional(Bytes),
  /** Tells a minion to seal the content with the keys that it shares with the reading master. */
  sealedUp: v.optional(v.boolean()),
})
export type Ticket = v.InferOutput<typeof Ticket>

/** Where a master finds a file, and the content that the file must have. */
export const SealedSource = v.pick(Ticket, ['reader', 'content', 'source'])
export type SealedSource = v.InferOutput<typeof SealedSource>
