// What a master knows of its minions without asking them.
import * as v from 'valibot'
import { Count } from '../names.ts'
import type { Outcome } from '../outcome.ts'
import type { JobView } from './control.ts'

export const HostQuery = v.variant('type', [
  /** `hosts`, in the order of their ids */
  v.object({ type: v.literal('list') }),
  /** `value`: the grains that the minion last sent */
  v.object({ type: v.literal('grains'), id: v.string() }),
  /** `host-jobs`, newest first */
  v.object({ type: v.literal('jobs'), id: v.string(), limit: Count }),
])
export type HostQuery = v.InferOutput<typeof HostQuery>

export interface HostView {
  id: string
  site: string
  /** The id of the master or relay that it is, or last was, linked to. */
  hub: string | null
  /** Why it is down, or null while it is up. */
  down: string | null
}

export interface HostJobView {
  job: JobView
  outcome: Outcome
  reason: string | null
}

export type HostReply = { type: 'hosts'; hosts: HostView[] } | { type: 'host-jobs'; jobs: HostJobView[] }
