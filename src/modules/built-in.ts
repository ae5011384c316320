// Every built-in module. Each loads on first use, so that an idle minion stays small.

import type { ModuleTable } from '../functions/registry.ts'
import type { FunctionContext } from './context.ts'

export const builtIn: ModuleTable<FunctionContext> = {
  alternatives: () => import('./alternatives.ts'),
  archive: () => import('./archive.ts'),
  cmd: () => import('./cmd.ts'),
  config: () => import('./config.ts'),
  cp: () => import('./cp.ts'),
  disk: () => import('./disk.ts'),
  file: () => import('./file.ts'),
  grains: () => import('./grains.ts'),
  group: () => import('./group.ts'),
  network: () => import('./network.ts'),
  pkg: () => import('./pkg.ts'),
  ps: () => import('./ps.ts'),
  publish: () => import('./publish.ts'),
  saltutil: () => import('./saltutil.ts'),
  service: () => import('./service.ts'),
  status: () => import('./status.ts'),
  sys: () => import('./sys.ts'),
  system: () => import('./system.ts'),
  test: () => import('./test.ts'),
  user: () => import('./user.ts'),
}
