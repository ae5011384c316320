import { defineFeature } from '../feature.ts'
import { accessOptions } from './options.ts'

export const access = defineFeature({
  name: 'access',
  needs: ['events', 'runners'],
  options: accessOptions,
  requests: {
    users: async () => (await import('./requests.ts')).users,
  },
  master: () => import('./master.ts'),
})
