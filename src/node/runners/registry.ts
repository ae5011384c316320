// The functions that a master runs itself.
import { Registry } from '../../modules/registry.ts'
import type { RunnerContext } from './context.ts'

export const MASTER_FUNCTIONS = {
  runner: new Registry<RunnerContext>([
    {
      event: () => import('./event.ts'),
      fileserver: () => import('./fileserver.ts'),
      git_pillar: () => import('./git-pillar.ts'),
      grains: () => import('./grains.ts'),
      jobs: () => import('./jobs.ts'),
      pillar: () => import('./pillar.ts'),
      manage: () => import('./manage.ts'),
      mine: () => import('./mine.ts'),
      state: () => import('./state.ts'),
    },
    { state: () => import('./state-event.ts') },
  ]),
  wheel: new Registry<RunnerContext>([{ key: () => import('../wheel/key.ts') }]),
}
