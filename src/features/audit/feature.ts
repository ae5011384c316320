import { defineFeature } from '../feature.ts'

export const audit = defineFeature({
  name: 'audit',
  master: () => import('./master.ts'),
})
