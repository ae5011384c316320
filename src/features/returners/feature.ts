import { defineFeature } from '../feature.ts'

export const returners = defineFeature({
  name: 'returners',
  needs: ['events'],
  master: () => import('./master.ts'),
})
