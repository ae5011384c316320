import { defineConfig } from 'vitest/config'
import { BaseSequencer } from 'vitest/node'

/** These change a module that others use, so each gets a process of its own. */
const MEDDLING = [
  'test/features/events/bounds.test.ts',
  'test/hardening/bounds.test.ts',
  'test/features/files/spools.test.ts',
]

/** The slowest last. */
const SLOW = ['cli/', 'api/', 'features/', 'e2e/', 'simnet/', 'faults/']

/** Fleets mostly wait. Started first, they leave the cores to the other tests meanwhile, and no long tail. */
class FleetsFirst extends BaseSequencer {
  async sort(files) {
    // A worker ends when it comes to a file of the other project, so those go last.
    const rank = ({ moduleId, project }) =>
      project.name === 'apart' ? -2 : SLOW.findIndex((part) => moduleId.includes(`/test/${part}`))
    return (await super.sort(files)).sort((a, b) => rank(b) - rank(a))
  }
}

export default defineConfig({
  test: {
    // These only end a test that hangs, and leave room for a slow or shared machine.
    testTimeout: 300_000,
    hookTimeout: 120_000,
    maxWorkers: 4,
    maxConcurrency: 8,
    execArgv: ['--max-semi-space-size=32'],
    sequence: { sequencer: FleetsFirst },
    projects: [
      // Loading the agent's source anew for each file would take longer than most files' tests do.
      { extends: true, test: { name: 'shared', include: ['test/**/*.test.ts'], exclude: MEDDLING, isolate: false } },
      { extends: true, test: { name: 'apart', include: MEDDLING } },
    ],
  },
})
