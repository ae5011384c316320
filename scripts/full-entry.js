// The entry of the whole bundle.

export const run = () => import('../src/cli/main.ts')

/** Loads what every agent does, and starts nothing. */
export const loadAgent = () =>
  Promise.all([
    import('../src/cli/dispatch.ts'),
    import('../src/cli/commands/agent.ts'),
    import('../src/features/settings.ts'),
    import('../src/logging/logger.ts'),
    import('../src/node/agent.ts'),
    import('../src/node/capabilities.ts').then(({ loadCapabilities }) => loadCapabilities(['minion'])),
  ])
