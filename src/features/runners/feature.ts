import { defineFeature } from '../feature.ts'

export const runners = defineFeature({
  name: 'runners',
  needs: ['events', 'enrolment'],
  master: () => import('./master.ts'),
  runners: { jobs: () => import('./jobs.ts'), manage: () => import('./manage.ts') },
})
