import { defineConfig } from 'vitest/config'

// The files share one root, with its package lock and its accounts.
export default defineConfig({
  test: { include: ['test-system/modules/*.test.ts'], testTimeout: 300_000, fileParallelism: false },
})
