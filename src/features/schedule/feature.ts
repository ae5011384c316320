import { defineFeature } from '../feature.ts'
import { scheduleOptions } from './options.ts'

export const schedule = defineFeature({
  name: 'schedule',
  needs: ['pillar'],
  options: scheduleOptions,
  host: () => import('./host.ts'),
  master: () => import('./master.ts'),
  functions: { schedule: () => import('./functions.ts') },
  states: { schedule: () => import('./states.ts') },
})
