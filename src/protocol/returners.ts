// Returners: the outside stores that a master copies its jobs, results and events to.
import * as v from 'valibot'

/** How far one returner is behind this master's own store. */
export const ReturnerView = v.object({
  /** `pgjsonb`, `etcd` or `webhook` */
  name: v.string(),
  /** Where it writes, with no credentials. */
  address: v.string(),
  /** How many jobs, results and events the returner has yet to write. */
  pending: v.number(),
  /** How long the oldest pending item has waited. */
  lagMs: v.number(),
  /** How many items were never written, as they were deleted here first, or refused even in a reduced form. */
  dropped: v.number(),
  /** Why its last write failed, until one succeeds. */
  error: v.nullable(v.string()),
})
export type ReturnerView = v.InferOutput<typeof ReturnerView>
