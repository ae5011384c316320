import type { ModuleTable } from '../functions/registry.ts'
import type { MasterContext } from '../jobs/master/context.ts'
import type { FunctionContext } from '../modules/context.ts'
import type { LocalPillar, StateTable } from '../states/library.ts'
import type { MinionContext, NodeContext } from './context.ts'
import type { RunnerContext } from './runner.ts'
/** One side of a feature. `open` puts its parts together, and gives those that the agent or others must reach. */
export interface Side<Context> {
  open(context: Context): object[]
}

/** All that one subject adds to an agent. Nothing of it is loaded before it is needed. */
export interface Feature {
  name: string
  /** The features whose parts this one's parts get. They must stand before it in the list. */
  needs?: string[]
  /** On every agent. */
  host?(): Promise<Side<NodeContext>>
  minion?(): Promise<Side<MinionContext>>
  master?(): Promise<Side<MasterContext>>
  /** For jobs and `muster call`. */
  functions?: ModuleTable<FunctionContext>
  states?: StateTable
  /** For `muster run`. */
  runners?: ModuleTable<RunnerContext>
  wheel?: ModuleTable<RunnerContext>
  /** Compiles a host's pillar where it has no master. */
  localPillar?: LocalPillar
}

export const defineFeature = (feature: Feature): Feature => feature
