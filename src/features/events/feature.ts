import { defineFeature } from '../feature.ts'

export const events = defineFeature({
  name: 'events',
  requests: {
    events: async () => (await import('./requests.ts')).showEvents,
    'event-send': async () => (await import('./requests.ts')).takeEvents,
  },
  minion: () => import('./minion.ts'),
  master: () => import('./master.ts'),
  functions: { event: () => import('./functions.ts') },
  states: { event: () => import('./states.ts') },
  runners: { event: () => import('./runners.ts'), state: () => import('./state-event.ts') },
})
