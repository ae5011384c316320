import { defineFeature } from '../feature.ts'

export const status = defineFeature({
  name: 'status',
  needs: ['enrolment', 'pillar'],
  master: () => import('./master.ts'),
})
