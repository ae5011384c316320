// The functions that a master runs itself.
import { Registry } from '../../functions/registry.ts'
import type { RunnerContext } from './context.ts'

export const MASTER_FUNCTIONS = {
  runner: new Registry<RunnerContext>([
    {
      event: () => import('../events/runners.ts'),
      fileserver: () => import('../files/runners.ts'),
      git_pillar: () => import('../pillar/git-runners.ts'),
      grains: () => import('../pillar/held-grains/runners.ts'),
      jobs: () => import('./jobs.ts'),
      pillar: () => import('../pillar/runners.ts'),
      manage: () => import('./manage.ts'),
      mine: () => import('../mine/runners.ts'),
      state: () => import('../orchestrate/runners.ts'),
    },
    { state: () => import('../events/state-event.ts') },
  ]),
  wheel: new Registry<RunnerContext>([{ key: () => import('../enrolment/wheel.ts') }]),
}
