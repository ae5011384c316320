import { defineFeature } from '../feature.ts'
import { filesOptions } from './options.ts'

export const files = defineFeature({
  name: 'files',
  options: filesOptions,
  requests: {
    files: async () => (await import('./requests.ts')).files,
  },
  runners: { fileserver: () => import('./runners.ts') },
})
