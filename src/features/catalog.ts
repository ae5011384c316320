import type { Log } from '../base/log.ts'
import type { Settings } from '../config/settings.ts'
import type { Executor } from '../functions/executor.ts'
import { Parts } from '../functions/parts.ts'
import { type ModuleTable, Registry } from '../functions/registry.ts'
import { builtIn } from '../modules/built-in.ts'
import type { FunctionContext } from '../modules/context.ts'
import { createExecutor } from '../modules/executor.ts'
import { StateLibrary } from '../states/library.ts'
import { stateModules } from '../states/modules.ts'
import type { Feature } from './feature.ts'
import type { Rpc } from './rpc.ts'
import type { RunnerContext } from './runner.ts'
/** Every function, state, runner and request of an agent with these features. */
export class Catalog {
  readonly functions: ModuleTable<FunctionContext>[]
  readonly states: StateLibrary
  readonly runner: Registry<RunnerContext>
  readonly requests: Map<string, () => Promise<Rpc>>
  readonly wheel: Registry<RunnerContext>

  constructor(features: readonly Feature[]) {
    this.functions = [builtIn, stateModules, ...features.map(({ functions = {} }) => functions)]
    this.states = new StateLibrary(
      features.map(({ states = {} }) => states),
      features.find(({ localPillar }) => localPillar)?.localPillar,
    )
    this.requests = new Map(features.flatMap(({ requests = {} }) => Object.entries(requests)))
    this.runner = new Registry(features.map(({ runners = {} }) => runners))
    this.wheel = new Registry(features.map(({ wheel = {} }) => wheel))
  }

  /** `more` adds modules that only this executor has. */
  executor(settings: Settings, log: Log, more: ModuleTable<FunctionContext> = {}): Executor {
    return createExecutor(settings, log, [...this.functions, more], new Parts(this.states))
  }
}
