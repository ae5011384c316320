import { defineFeature } from '../feature.ts'

export const audit = defineFeature({
  name: 'audit',
  requests: {
    audit: async () => (await import('./search.ts')).searchAudit,
  },
  master: () => import('./master.ts'),
})
