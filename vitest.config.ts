import { defineConfig } from 'vitest/config'
import { BaseSequencer, type TestSpecification } from 'vitest/node'

/** These change a module that others use, so each gets a process of its own. */
const MEDDLING = [
  'test/events/bounds.test.ts',
  'test/hardening/bounds.test.ts',
  'test/modules/plug-ins.test.ts',
  'test/node/spools.test.ts',
]

/** Fleets mostly wait. Started first, they leave the cores to the other tests meanwhile, and no long tail. */
class FleetsFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number =>
      ['/e2e/', '/simnet/', '/faults/'].findIndex((folder) => moduleId.includes(`/test${folder}`))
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
    sequence: { sequencer: FleetsFirst },
    projects: [
      // Loading the agent's source anew for each file would take longer than most files' tests do.
      { extends: true, test: { name: 'shared', include: ['test/**/*.test.ts'], exclude: MEDDLING, isolate: false } },
      { extends: true, test: { name: 'apart', include: MEDDLING } },
    ],
  },
})
