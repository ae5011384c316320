// What the rest of an agent knows of files and large results.
import { MusterError } from '../../core/errors.ts'
import type { FileClient } from '../../core/files.ts'

export interface Bulk {
  /** `jid` is null under `muster call`. */
  files(jid: string | null, signal: AbortSignal): FileClient
}

export function filesFor({ bulk }: { bulk?: Bulk }, jid: string | null, signal: AbortSignal): FileClient {
  if (bulk) return bulk.files(jid, signal)
  const none = () => Promise.reject(new MusterError('unavailable', 'this agent has no file server'))
  return { environments: none, list: none, hash: none, fetch: none, fetchSent: none, push: none }
}
