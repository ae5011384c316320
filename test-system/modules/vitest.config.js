import { defineConfig } from 'vitest/config'

export default defineConfig({ test: { include: ['test-system/modules/*.test.ts'], testTimeout: 120_000 } })
