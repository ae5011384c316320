import { defineFeature } from '../feature.ts'
import { auditOptions } from './options.ts'

export const audit = defineFeature({
  name: 'audit',
  options: auditOptions,
  requests: {
    audit: async () => (await import('./search.ts')).searchAudit,
  },
  master: () => import('./master.ts'),
})
