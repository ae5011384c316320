import { defineFeature } from '../feature.ts'

export const orchestrate = defineFeature({
  name: 'orchestrate',
  needs: ['events', 'runners', 'pillar'],
  states: { salt: () => import('./states.ts') },
  runners: { state: () => import('./runners.ts') },
})
