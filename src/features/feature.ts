import type * as v from 'valibot'
import type { Options } from '../config/option.ts'
import type { ModuleTable } from '../functions/registry.ts'
import type { MasterContext } from '../jobs/master/context.ts'
import type { FunctionContext } from '../modules/context.ts'
import type { LocalPillar, StateTable } from '../states/library.ts'
import type { MinionContext, NodeContext } from './context.ts'
import type { Rpc } from './rpc.ts'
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
  /** Its keys in the config. Every agent loads them as it starts, so they import nothing else of the feature. */
  options?: { declared: Options }
  /** On every agent. */
  host?(): Promise<Side<NodeContext>>
  minion?(): Promise<Side<MinionContext>>
  master?(): Promise<Side<MasterContext>>
  /** What clients and minions may ask of an agent, by the request's type. */
  requests?: Record<string, () => Promise<Rpc>>
  /** For jobs and `muster call`. */
  functions?: ModuleTable<FunctionContext>
  states?: StateTable
  /** For `muster run`. */
  runners?: ModuleTable<RunnerContext>
  wheel?: ModuleTable<RunnerContext>
  /** Compiles a host's pillar where it has no master. */
  localPillar?: LocalPillar
}

/** Each entry must load the request of its name. */
type Named<Requests> = {
  [Type in keyof Requests & string]: () => Promise<{ request: v.GenericSchema<unknown, { type: Type }> }>
}

export function defineFeature<Requests extends Feature['requests'] = Record<never, never>>(
  feature: Omit<Feature, 'requests'> & { requests?: Requests & Named<Requests> },
): Omit<Feature, 'requests'> & { requests?: Requests } {
  return feature
}
