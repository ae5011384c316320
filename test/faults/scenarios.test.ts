import { test } from 'vitest'
import { loadScenario } from '../../scripts/simnet/scenario/load.ts'
import { runScenario } from '../../scripts/simnet/scenario/run.ts'
import { shippedScenarios } from '../../scripts/simnet/scenario/shipped.ts'

for (const [name, file] of shippedScenarios()) {
  if (name === 'rollout-800') continue
  const scenario = loadScenario(file, true)
  test.concurrent(scenario.name, { timeout: 300_000 }, async ({ expect }) => {
    const lines: string[] = []
    const faults = await runScenario(scenario, { level: 'processes', print: (line) => lines.push(line) })
    expect(faults, lines.join('\n')).toEqual([])
  })
}
