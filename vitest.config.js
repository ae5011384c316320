import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    testTimeout: 90_000,
    hookTimeout: 90_000,
    // End-to-end tests mostly wait on other processes, so more of them fit than there are cores.
    maxWorkers: 3,
    maxConcurrency: 8,
  },
})
