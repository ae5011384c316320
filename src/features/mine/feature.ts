import { defineFeature } from '../feature.ts'
import { mineOptions } from './options.ts'

export const mine = defineFeature({
  name: 'mine',
  needs: ['pillar'],
  options: mineOptions,
  requests: {
    'mine-get': async () => (await import('./requests.ts')).getMine,
  },
  minion: () => import('./minion.ts'),
  master: () => import('./master.ts'),
  functions: { mine: () => import('./functions.ts') },
  runners: { mine: () => import('./runners.ts') },
})
