import type { Grains } from '../../inventory/grains.ts'
import type { PresenceTracker } from '../../inventory/presence-tracker.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Hub } from '../../net/hub/hub.ts'
import type { Caller } from '../../protocol/control/caller.ts'
import type { FleetReply, FleetRequest } from '../../protocol/control/fleet-requests.ts'
import type { Tagged } from '../../protocol/control/rpc.ts'
import type { MasterHooks } from './hooks.ts'
import type { Issuer } from './issuer.ts'
import type { JobControl } from './job-control.ts'
import type { JobSender } from './job-sender.ts'
import type { JobStore } from './job-store.ts'
import type { ReportReceiver } from './report-receiver.ts'
import type { Restoration } from './restoration.ts'
import type { Retention } from './retention.ts'
import type { Retries } from './retries.ts'
import type { Selection } from './selection.ts'

/** A master's own parts, beside what every role has. Take from it only what you use, with `Pick`. */
export interface MasterContext extends AgentContext {
  hub: Hub
  hooks: MasterHooks
  jobStore: JobStore
  restoration: Restoration
  presenceTracker: PresenceTracker
  grains: Grains
  selection: Selection
  jobSender: JobSender
  issuer: Issuer
  reportReceiver: ReportReceiver
  jobControl: JobControl
  retention: Retention
  retries: Retries
  /** What needs an operator, from all of the master's parts. */
  warnings(): string[]
  /** Makes a request of this agent. */
  serve<Reply extends Tagged = FleetReply>(
    request: FleetRequest | Tagged,
    signal: AbortSignal,
    caller: Caller,
  ): AsyncIterable<Reply>
}
