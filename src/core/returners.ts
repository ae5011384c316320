// Returners: the outside stores that a master copies its jobs, results and events to.

/** How far one returner is behind this master's own store. */
export interface ReturnerView {
  /** `pgjsonb`, `etcd` or `webhook` */
  name: string
  /** Where it writes, with no credentials. */
  address: string
  /** The jobs, results and events that it has yet to write. */
  pending: number
  /** How long the oldest of those has waited. */
  lagMs: number
  /** How many it never wrote, as they were deleted here first, or refused even in a reduced form. */
  dropped: number
  /** Why its last write failed, until one succeeds. */
  error: string | null
}
