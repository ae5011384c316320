// What a returner writes, and what it writes to.
import type { Dict } from '../../value/value.ts'

interface Common {
  /** The same on every master and at every try, so that a sink can drop duplicates. */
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
  /** Where the sink writes, without credentials. */
  readonly address: string
  /** A larger item is not even tried. */
  readonly itemMaxBytes: number
  /** May be given an item twice, by this master or another. Calls do not overlap. */
  write(items: Item[], timeoutMs: number): Promise<void>
  /** Closes the connection, and aborts any running write. */
  close(): void
}

/** The sink works, but will never take these items as they are. */
export class Rejection extends Error {
  override readonly name = 'Rejection'
}
