// The audit trail: who did what. A record never holds an argument, since any may be a secret.
import * as v from 'valibot'
import { Bytes, Count, Jid, Name } from './names.ts'

/** What a master is told of an action. */
export interface Act {
  user: string
  /** `job.run`, `job.cancel`, `runner.run`, `key.accept`, `token.make`, `login`, and so on. */
  action: string
  /** A target expression, a key's id or a token's name. */
  target?: string
  /** The ids of the hosts that it touched. */
  minions?: string[]
  jid?: string
  /** The minion that passed the request on, or a client's address. */
  from?: string | null
  /** Such as a function's name, or why it was refused. */
  detail?: string
  refused?: boolean
}

export const AuditRecord = v.object({
  /** The record's place among its master's. It is never below `atMs`, so a search by time knows where to stop. */
  serial: Count,
  /** The total size of its master's records up to this one, deleted ones included. */
  totalBytes: Count,
  atMs: Count,
  master: Name,
  user: v.string(),
  action: v.string(),
  target: v.nullable(v.string()),
  /** The ids, one a line, deflated. */
  minions: v.nullable(Bytes),
  jid: v.nullable(v.string()),
  from: v.nullable(v.string()),
  detail: v.nullable(v.string()),
  refused: v.boolean(),
})
export type AuditRecord = v.InferOutput<typeof AuditRecord>

/** The newest audit record that is stored here from one master. */
export const AuditHead = v.pick(AuditRecord, ['serial', 'totalBytes'])
export type AuditHead = v.InferOutput<typeof AuditHead>

const Glob = v.nullable(v.pipe(v.string(), v.maxLength(1000)))

/** A record must match every field that is not null. */
export const AuditQuery = v.object({
  user: Glob,
  action: Glob,
  target: Glob,
  minion: Glob,
  jid: v.nullable(Jid),
  sinceMs: v.nullable(Count),
  untilMs: v.nullable(Count),
  limit: Count,
})
export type AuditQuery = v.InferOutput<typeof AuditQuery>

export const AuditView = v.object({
  ...v.omit(AuditRecord, ['serial', 'totalBytes']).entries,
  minions: v.array(v.string()),
})
export type AuditView = v.InferOutput<typeof AuditView>
