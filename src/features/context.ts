import type { Executor } from '../functions/executor.ts'
import type { MasterContext } from '../jobs/master/context.ts'
import type { Minion } from '../jobs/minion/minion.ts'
import type { AgentContext } from '../net/agent-context.ts'
import type { Hub } from '../net/hub/hub.ts'
import type { FleetCheck } from '../net/links/fleet-check.ts'
import type { Uplink } from '../net/links/uplink.ts'
import type { RpcClient } from '../net/rpc/client.ts'
import type { Channel } from '../net/upstream/channel.ts'

/** An agent with its capabilities. Take from it only what you use, with `Pick`. */
export interface NodeContext extends AgentContext {
  fleetCheck: FleetCheck
  channel: Channel
  rpc: RpcClient
  hub: Hub | undefined
  minion: Minion | undefined
  master: MasterContext | undefined
  executor(): Executor
  uplinks(): Uplink[]
  /** The problems that need an operator, from all of the agent's parts. */
  warnings(): string[]
}

export type MinionContext = NodeContext & { minion: Minion }
