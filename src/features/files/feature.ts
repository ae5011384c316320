import { defineFeature } from '../feature.ts'

export const files = defineFeature({
  name: 'files',
  requests: {
    files: async () => (await import('./requests.ts')).files,
  },
  runners: { fileserver: () => import('./runners.ts') },
})
