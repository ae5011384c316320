import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // These only end a test that hangs, and leave room for a slow or shared machine.
    testTimeout: 300_000,
    hookTimeout: 120_000,
    // End-to-end tests mostly wait on other processes, so more of them fit than there are cores.
    maxWorkers: 3,
    maxConcurrency: 8,
  },
})
