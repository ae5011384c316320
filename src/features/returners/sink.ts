// What a returner writes, and what it writes to.
import type { Dict } from '../../value/value.ts'

interface Common {
  /** The same on every master, and at every try. */
  id: string
  atMs: number
  /** In Salt's shape: the published job, the whole result, or the event's data. */
  data: Dict
  /** About the size of `data`. */
  bytes: number
}

export type Item =
  | (Common & { kind: 'job'; jid: string })
  | (Common & { kind: 'result'; jid: string; minion: string; fun: string })
  | (Common & { kind: 'event'; tag: string; master: string })

export interface Sink {
  /** Where it writes, with no credentials. */
  readonly address: string
  /** A larger item is not even tried. */
  readonly itemMaxBytes: number
  /** It may be given an item again, by this master or another. Calls do not overlap. */
  write(items: Item[], timeoutMs: number): Promise<void>
  /** Ends its connection, and the write that is under way. */
  close(): void
}

/** The sink works, but will never take these items as they are. */
export class Rejection extends Error {
  override readonly name = 'Rejection'
}
