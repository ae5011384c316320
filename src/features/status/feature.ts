import { defineFeature } from '../feature.ts'

export const status = defineFeature({
  name: 'status',
  needs: ['enrolment', 'pillar'],
  requests: {
    status: async () => (await import('./requests.ts')).status,
    why: async () => (await import('./requests.ts')).why,
    hosts: async () => (await import('./hosts.ts')).hosts,
  },
  master: () => import('./master.ts'),
})
