// A backup file is a gzip stream of control frames, each with one of these parts: a head, the rest, then an end.
import * as v from 'valibot'
import { Bytes, Count, Name } from '../../protocol/names.ts'

/** Raise it if a release before this one would misread the parts. The store's format is in the head. */
export const BACKUP_FORMAT = 1

/** The folders of a data directory that nothing could fill again: large results, and what `cp.push` brought. */
export const KEPT_FOLDERS = ['results', 'minions']

/** What every format's head has, so that a newer one can be refused by name. */
export const BackupLabel = v.object({ type: v.literal('head'), format: Count, storeFormat: Count, version: v.string() })

export const BackupHead = v.object({
  ...BackupLabel.entries,
  id: Name,
  fleet: v.string(),
  takenAtMs: Count,
  /** The text of the `key` file. */
  key: v.string(),
})
export type BackupHead = v.InferOutput<typeof BackupHead>

export const BackupPart = v.variant('type', [
  BackupHead,
  v.object({ type: v.literal('entries'), entries: v.array(v.tuple([v.string(), Bytes])) }),
  /** Added to the end of that file. Its path is from the data directory, with forward slashes. */
  v.object({ type: v.literal('piece'), path: v.string(), bytes: Bytes }),
  v.object({ type: v.literal('end') }),
])
export type BackupPart = v.InferOutput<typeof BackupPart>
