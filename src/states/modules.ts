// The execution modules that need states. Each loads on first use.

import type { ModuleTable } from '../functions/registry.ts'
import type { FunctionContext } from '../modules/context.ts'

export const stateModules: ModuleTable<FunctionContext> = {
  config: () => import('./functions/config.ts'),
  defaults: () => import('./functions/defaults.ts'),
  log: () => import('./functions/log.ts'),
  match: () => import('./functions/match.ts'),
  nacl: () => import('./functions/nacl.ts'),
  slsutil: () => import('./functions/slsutil.ts'),
  state: () => import('./functions/state.ts'),
  sys: () => import('./functions/sys.ts'),
}
