import { defineFeature } from '../feature.ts'

export const access = defineFeature({
  name: 'access',
  needs: ['events', 'runners'],
  master: () => import('./master.ts'),
})
