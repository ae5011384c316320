import { defineFeature } from '../feature.ts'
import { returnersOptions } from './options.ts'

export const returners = defineFeature({
  name: 'returners',
  needs: ['events'],
  options: returnersOptions,
  master: () => import('./master.ts'),
})
