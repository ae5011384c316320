// What the agent lends the API. None of it is limited: a route reaches it only through a user's `Access`.
import type { Guard } from '../core/access.ts'
import type { Act } from '../core/audit.ts'
import type { Clock } from '../core/clock.ts'
import type { Reply, Request } from '../core/control.ts'
import type { Job } from '../core/history.ts'
import type { Log } from '../core/log.ts'
import type { Settings } from '../core/settings.ts'
import type { Candidate } from '../fleet/targeting.ts'

export interface Backend {
  settings: Settings
  clock: Clock
  log: Log
  audit(act: Act): void
  /** A master's `Control`, which asks the guard before it submits or lists a job. */
  serve(request: Request, signal: AbortSignal, guard: Guard): AsyncIterable<Reply>
  /** The accepted host that holds this id. */
  host(id: string): Candidate | undefined
  job(jid: string): Promise<Job | undefined>
  /** The ids of a job's targets, a page at a time. */
  targets(jid: string): AsyncIterable<string[]>
}
