import { defineFeature } from '../feature.ts'

export const files = defineFeature({
  name: 'files',
  runners: { fileserver: () => import('./runners.ts') },
})
