// Every built-in module. Each loads on first use, so that an idle minion stays small.
import type { FunctionContext } from './context.ts'
import type { ModuleTable } from './registry.ts'

export const builtIn: ModuleTable<FunctionContext> = {
  cmd: () => import('./cmd.ts'),
  grains: () => import('./grains.ts'),
  sys: () => import('./sys.ts'),
  test: () => import('./test.ts'),
  config: () => import('./config.ts'),
  group: () => import('./group.ts'),
  pkg: () => import('./pkg.ts'),
  publish: () => import('./publish.ts'),
  saltutil: () => import('./saltutil.ts'),
  service: () => import('./service.ts'),
  system: () => import('./system.ts'),
  user: () => import('./user.ts'),
}
