import { defineFeature } from '../feature.ts'

export const enrolment = defineFeature({
  name: 'enrolment',
  needs: ['events'],
  master: () => import('./master.ts'),
  wheel: { key: () => import('./wheel.ts') },
})
