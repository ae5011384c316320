// A backup file is a gzip stream of control frames, each with one of these parts: a head, the rest, then an end.
import * as v from 'valibot'
import { Bytes, Count, Name } from '../../protocol/names.ts'

/** Raise this if an earlier release would misread the parts. The store's own format is in the head. */
export const BACKUP_FORMAT = 1

/** The folders of a data directory that cannot be rebuilt: large results, and files from `cp.push`. */
export const KEPT_FOLDERS = ['results', 'minions']

/** The fields that the head has in every format, so that the error for a newer backup can name its release. */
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
  /** Bytes to append to a file. `path` is relative to the data directory, with forward slashes. */
  v.object({ type: v.literal('piece'), path: v.string(), bytes: Bytes }),
  v.object({ type: v.literal('end') }),
])
export type BackupPart = v.InferOutput<typeof BackupPart>
