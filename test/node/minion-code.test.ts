import { build, type Plugin } from 'esbuild'
import { expect, test } from 'vitest'

const skipLazy: Plugin = {
  name: 'skip-lazy',
  setup: (bundler) =>
    bundler.onResolve({ filter: /./ }, ({ kind }) => (kind === 'dynamic-import' ? { external: true } : undefined)),
}

test("a minion with a mine and a schedule loads none of a master's code", async () => {
  const own = ['events/minion', 'pillar/minion', 'mine/minion', 'mine/publisher', 'schedule/host', 'schedule/scheduler']
  const functions = ['events/functions', 'mine/functions', 'schedule/functions']
  const { metafile } = await build({
    entryPoints: ['src/node/agent.ts', ...[...own, ...functions].map((name) => `src/features/${name}.ts`)],
    bundle: true,
    write: false,
    metafile: true,
    outdir: 'unused',
    format: 'esm',
    platform: 'node',
    packages: 'external',
    plugins: [skipLazy],
  })
  const loaded = Object.keys(metafile.inputs)

  expect(loaded).toContain('src/jobs/minion/minion.ts')
  expect(
    loaded.filter((file) => /\/master[/.]|\/replication\/|\/pillar\/compile/.test(file) && !file.includes('/config/')),
  ).toEqual([])
})
