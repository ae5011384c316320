// The master's services that the API uses. They check no rights, so a route reaches them only through `Access`.

import type { Clock } from '../../base/clock.ts'
import type { Log } from '../../base/log.ts'
import type { Settings } from '../../config/settings.ts'
import type { TargetCandidate } from '../../fleet/targeting.ts'
import type { Registry } from '../../functions/registry.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { FunctionContext } from '../../modules/context.ts'
import type { Act } from '../../protocol/audit.ts'
import type { Permissions } from '../../protocol/control/caller.ts'
import type { Job } from '../../protocol/history.ts'
import type { Call } from '../../protocol/job.ts'
import type { Dict, Value } from '../../value/value.ts'
import type { EventPage, EventQuery } from '../events/index.ts'

/** A runner or a wheel function that has begun. */
export interface BegunCall {
  jid: string
  tag: string
  /** `error` is what the function threw, if it did. `data` is that of its `ret` event. */
  result: Promise<{ value: Value; error: unknown; data: Dict }>
}

export interface Backend {
  settings: Settings
  clock: Clock
  log: Log
  /** The built-in functions of a minion. */
  functions: Registry<FunctionContext>
  audit(act: Act): void
  serve: MasterContext['serve']
  begin(asked: {
    client: 'runner' | 'wheel'
    call: Call
    user: string
    /** With no signal, the call lasts until it ends or the master stops. */
    signal: AbortSignal | null
    permissions: Permissions
  }): Promise<BegunCall>
  events(query: EventQuery, signal: AbortSignal): AsyncIterable<EventPage>
  /** Resolves once the event is on disk. */
  fire(tag: string, data: Dict): Promise<void>
  /** The accepted host that holds this id. */
  host(id: string): TargetCandidate | undefined
  job(jid: string): Promise<Job | undefined>
  /** The ids of a job's targets, a page at a time. */
  targets(jid: string): AsyncIterable<string[]>
}
