import { defineFeature } from '../feature.ts'

export const jobs = defineFeature({
  name: 'jobs',
  requests: {
    exec: async () => (await import('./exec.ts')).exec,
    preview: async () => (await import('./exec.ts')).preview,
    call: async () => (await import('./call.ts')).call,
    'job-list': async () => (await import('./history.ts')).listJobs,
    'job-show': async () => (await import('./history.ts')).showJob,
    'job-watch': async () => (await import('./history.ts')).watchJob,
    'job-steer': async () => (await import('./steer.ts')).steerJob,
    'job-retry': async () => (await import('./retry.ts')).retryJob,
    'job-retry-plan': async () => (await import('./retry.ts')).previewRetry,
  },
})
