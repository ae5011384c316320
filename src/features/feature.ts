import type * as v from 'valibot'
import type { Options } from '../config/option.ts'
import type { ModuleTable } from '../functions/registry.ts'
import type { MasterContext } from '../jobs/master/context.ts'
import type { FunctionContext } from '../modules/context.ts'
import type { LocalPillar, StateTable } from '../states/library.ts'
import type { MinionContext, NodeContext } from './context.ts'
import type { Rpc } from './rpc.ts'
import type { RunnerContext } from './runner.ts'
/** A feature's code for one role. `open` builds its parts, and returns those that others must be able to find. */
export interface Side<Context> {
  open(context: Context): object[]
}

/** All that one subject adds to an agent. Nothing of it is loaded before it is needed. */
export interface Feature {
  name: string
  /** The features whose parts this one uses. They must come before it in the list. */
  needs?: string[]
  /** Its keys in the config. Every agent loads them as it starts, so they import nothing else of the feature. */
  options?: { declared: Options }
  /** The side that every agent opens, whatever its roles. */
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

/** Checks at compile time that each entry loads the request of its own name. */
type Named<Requests> = {
  [Type in keyof Requests & string]: () => Promise<{ request: v.GenericSchema<unknown, { type: Type }> }>
}

export function defineFeature<Requests extends Feature['requests'] = Record<never, never>>(
  feature: Omit<Feature, 'requests'> & { requests?: Requests & Named<Requests> },
): Omit<Feature, 'requests'> & { requests?: Requests } {
  return feature
}
