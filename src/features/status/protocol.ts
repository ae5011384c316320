// What an agent says of itself, and a master of its minions, without asking them.

import * as v from 'valibot'
import { tagged } from '../../protocol/control/rpc.ts'
import { JobView, OutcomeName, UplinkView } from '../../protocol/control/views.ts'
import { Count, Role } from '../../protocol/names.ts'
import { ReturnerView } from '../../protocol/returners.ts'

export const HostQuery = v.variant('type', [
  /** Replies with `hosts`, in the order of their ids. */
  v.object({ type: v.literal('list') }),
  /** Replies with `value`: the grains that the minion last sent. */
  v.object({ type: v.literal('grains'), id: v.string() }),
  /** Replies with `host-jobs`, newest first. */
  v.object({ type: v.literal('jobs'), id: v.string(), limit: Count }),
])
export type HostQuery = v.InferOutput<typeof HostQuery>

export const HostView = v.object({
  id: v.string(),
  site: v.string(),
  /** The id of the master or relay that the host is, or last was, linked to. */
  hub: v.nullable(v.string()),
  /** Why the host is down, or null while it is up. */
  down: v.nullable(v.string()),
})
export type HostView = v.InferOutput<typeof HostView>

export const HostJobView = v.object({ job: JobView, outcome: OutcomeName, reason: v.nullable(v.string()) })
export type HostJobView = v.InferOutput<typeof HostJobView>

const OwnNodeView = v.object({
  id: v.string(),
  roles: v.array(Role),
  site: v.string(),
  version: v.nullable(v.string()),
  /** Why the node is out of reach, or null while it is up. */
  down: v.nullable(v.string()),
  minionsUp: v.number(),
  /** The minions that are down and were last linked here. */
  minionsDown: v.array(v.object({ id: v.string(), reason: v.string() })),
})

/** A master or a relay, with the nodes below it. Each appears once in the tree. */
export type NodeView = v.InferOutput<typeof OwnNodeView> & { children: NodeView[] }
const NodeView: v.GenericSchema<NodeView> = v.object({
  ...OwnNodeView.entries,
  children: v.array(v.lazy(() => NodeView)),
})

export const StatusView = v.object({
  id: v.string(),
  roles: v.array(Role),
  /** Null until this host is enrolled. */
  site: v.nullable(v.string()),
  fleet: v.nullable(v.string()),
  /** The fingerprint of the host's fleet, or else of the fleet that it asks to join. */
  fleetFingerprint: v.nullish(v.string()),
  version: v.string(),
  uplinks: v.array(UplinkView),
  /** On a master: itself, then the other masters. Empty elsewhere. */
  tree: v.array(NodeView),
  /** Null on a host that is no master. */
  minions: v.nullable(v.object({ up: v.number(), down: v.number(), pending: v.number() })),
  openJobs: v.number(),
  /** Only on a master. */
  returners: v.optional(v.array(ReturnerView)),
  /** Clones, conflicting ids, a full disk: whatever needs an operator. */
  warnings: v.array(v.string()),
})
export type StatusView = v.InferOutput<typeof StatusView>

/** What `muster why` says of a host. `healthy` is false if the lines describe a problem. */
export const Diagnosis = tagged('story', {
  id: v.string(),
  healthy: v.boolean(),
  lines: v.array(v.object({ label: v.string(), text: v.string() })),
})
export type Diagnosis = v.InferOutput<typeof Diagnosis>
