import { defineFeature } from '../feature.ts'

export const backup = defineFeature({
  name: 'backup',
  requests: {
    backup: async () => (await import('./take.ts')).backUp,
  },
})
