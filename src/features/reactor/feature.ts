import { defineFeature } from '../feature.ts'
import { reactorOptions } from './options.ts'

export const reactor = defineFeature({
  name: 'reactor',
  needs: ['events', 'runners'],
  options: reactorOptions,
  master: () => import('./master.ts'),
})
