import { defineFeature } from '../feature.ts'

export const reactor = defineFeature({
  name: 'reactor',
  needs: ['events', 'runners'],
  master: () => import('./master.ts'),
})
