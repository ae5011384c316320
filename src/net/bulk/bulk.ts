// What the rest of an agent knows of files and large results.

import { MusterError } from '../../base/errors.ts'
import type { Spool } from '../../os/processes/spool.ts'
import type { AskingMinion } from '../../protocol/control/caller.ts'
import type { FileQuery } from '../../protocol/control/file-query.ts'
import type { FileReply } from '../../protocol/control/fleet-requests.ts'
import type { FileClient } from '../../protocol/files.ts'
import type { Row } from '../../protocol/history.ts'
import type { Call } from '../../protocol/job.ts'
import type { Content, Key } from '../../protocol/names.ts'
import type { Pin, Revision } from '../../protocol/revision.ts'

export interface JobSpool extends Spool {
  /** Writes a return to the disk if it holds placeholders, or is too large for a report. Null for any other. */
  seal(encoded: Uint8Array): Promise<Content | null>
  /** Deletes all but the sealed return. */
  close(): Promise<void>
}

/** A minion's large results, each kept until a master has it. */
export interface Spools {
  readonly bytes: number
  open(jid: string): JobSpool
  /** Deletes every result but those of these jobs, and returns the jids whose results are here. */
  keepOnly(jids: Set<string>): Promise<Set<string>>
  /** Lets a scheduled run's result be found by the jid that a master gave it. False if it is not here. */
  numbered(run: string, jid: string): boolean
  release(jid: string): void
}

/** A master's large results. */
export interface ResultStore {
  readonly bytes: number
  /** True once the result is on the disk, or is not wanted. `path` is the way that its report came. */
  collect(jid: string, minion: Key, content: Content, path: Key[]): Promise<boolean>
  /** As `collect`, for a scheduled run, which has no job yet. */
  collectScheduled(jid: string, minion: Key, content: Content, path: Key[]): Promise<boolean>
  /** Notes the large results among rows from another master, and fetches them in the background. */
  replicate(jid: string, rows: Row[]): Promise<void>
  delete(jid: string): Promise<void>
}

/** The revisions of a master's git remotes. */
export interface GitRevisions {
  /** The revision for a job to record, or null if its calls read no file. */
  forJob(calls: Call[], signal: AbortSignal): Promise<Revision | null>
  newest(signal: AbortSignal): Promise<Revision>
  /** Throws for a revision that the reader may not have. */
  find(pin: Pin | undefined, reader: Key, signal: AbortSignal): Promise<Revision>
  warnings(): string[]
}

export interface Bulk {
  /** `jid` is null under `muster call`. */
  files(jid: string | null, signal: AbortSignal, revision?: string): FileClient
  /** On a master with git remotes. */
  readonly revisions: GitRevisions | undefined
  readonly spools: Spools
  readonly results: ResultStore | undefined
  /** On a master. A null caller is the owner of the control socket. */
  serve(query: FileQuery, caller: AskingMinion | null, signal: AbortSignal): AsyncIterable<FileReply>
}

export function filesFor(
  { bulk }: { bulk?: Bulk },
  jid: string | null,
  signal: AbortSignal,
  revision?: string,
): FileClient {
  if (bulk) return bulk.files(jid, signal, revision)
  const none = () => Promise.reject(new MusterError('unavailable', 'this agent has no file server'))
  return { environments: none, list: none, hash: none, fetch: none, fetchSent: none, push: none }
}
