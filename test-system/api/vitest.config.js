import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: { include: ['test-system/api/*.test.ts'], testTimeout: 300_000, hookTimeout: 300_000 },
})
