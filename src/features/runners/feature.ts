import { defineFeature } from '../feature.ts'

export const runners = defineFeature({
  name: 'runners',
  needs: ['events', 'enrolment'],
  requests: {
    run: async () => (await import('./run.ts')).run,
  },
  master: () => import('./master.ts'),
  runners: { jobs: () => import('./jobs.ts'), manage: () => import('./manage.ts') },
})
