import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test-system/dashboard/*.test.ts'],
    testTimeout: 300_000,
    hookTimeout: 300_000,
    fileParallelism: false,
  },
})
