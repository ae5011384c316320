import { defineConfig } from 'vitest/config'

export default defineConfig({ test: { include: ['test-system/fleet/*.test.ts'], testTimeout: 300_000 } })
