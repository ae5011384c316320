import { defineFeature } from '../feature.ts'

export const schedule = defineFeature({
  name: 'schedule',
  needs: ['pillar'],
  host: () => import('./host.ts'),
  master: () => import('./master.ts'),
  functions: { schedule: () => import('./functions.ts') },
  states: { schedule: () => import('./states.ts') },
})
