import { defineFeature } from '../feature.ts'

export const access = defineFeature({
  name: 'access',
  needs: ['events', 'runners'],
  requests: {
    users: async () => (await import('./requests.ts')).users,
  },
  master: () => import('./master.ts'),
})
