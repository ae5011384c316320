import { defineFeature } from '../feature.ts'
import { enrolmentOptions } from './options.ts'

export const enrolment = defineFeature({
  name: 'enrolment',
  needs: ['events'],
  options: enrolmentOptions,
  requests: {
    'key-list': async () => (await import('./keys.ts')).listKeys,
    'key-change': async () => (await import('./keys.ts')).changeKeys,
    'token-make': async () => (await import('./token-requests.ts')).make,
    'token-list': async () => (await import('./token-requests.ts')).list,
    'token-revoke': async () => (await import('./token-requests.ts')).revoke,
  },
  master: () => import('./master.ts'),
  wheel: { key: () => import('./wheel.ts') },
})
