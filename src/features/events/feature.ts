import { defineFeature } from '../feature.ts'

export const events = defineFeature({
  name: 'events',
  minion: () => import('./minion.ts'),
  master: () => import('./master.ts'),
  functions: { event: () => import('./functions.ts') },
  states: { event: () => import('./states.ts') },
  runners: { event: () => import('./runners.ts'), state: () => import('./state-event.ts') },
})
