// `npm run simnet -- ...`
import { existsSync } from 'node:fs'
import path from 'node:path'
import { parseArgs } from 'node:util'
import { codeOf, MusterError, messageOf } from '../../src/base/errors.ts'
import { EXIT } from '../../src/cli/exit-status.ts'
import { parseCount } from '../../src/protocol/amount.ts'
import { runChaos } from './chaos.ts'
import { isInsideNamespaces, rerunInNamespaces } from './network/namespace-network.ts'
import { loadScenario } from './scenario/load.ts'
import { type RunOptions, runScenario } from './scenario/run.ts'
import type { Scenario } from './scenario/schema.ts'
import { shippedScenarios } from './scenario/shipped.ts'
import { runSoak } from './soak.ts'

const USAGE = `Usage: npm run simnet -- COMMAND

  run SCENARIO...   Play scenarios on real agents. Each is a YAML file, the name of a shipped one, or 'all'
  list              Name the shipped scenarios
  chaos             Run jobs on real agents while killing them at random
  soak              Run mixed jobs and faults on 200 minions, and watch their memory
  seeded            Run the state machines on a virtual clock, network and disk (docs/simnet-seeded.md)

  --namespaces      Use network namespaces and nftables, not proxies. Needs root
  --keep DIR        Keep the agents' logs and the ledger of runs
  --quick           run: take the shorter waits and smaller crowds that a scenario offers
  --jobs N          chaos: how many jobs (1000)
  --minutes N       soak: how long (30)

docs/simnet.md describes scenarios.`

/** npm runs its scripts in the package's root, and says here where it was called. */
const fromCaller = (file: string): string => path.resolve(process.env.INIT_CWD ?? '', file)

async function main(argv: string[]): Promise<number> {
  if (argv[0] === 'seeded') return (await import('./seeded/main.ts')).main(argv.slice(1))
  const flag = { type: 'boolean', default: false } as const
  const text = { type: 'string' } as const
  const { values, positionals } = parseArgs({
    args: argv,
    allowPositionals: true,
    options: { namespaces: flag, quick: flag, help: flag, keep: text, jobs: text, minutes: text },
  })
  const [command, ...names] = positionals
  if (values.help || command === undefined) {
    console.log(USAGE)
    return values.help ? EXIT.ok : EXIT.usage
  }
  if (command === 'list') return list()
  if (command !== 'run' && command !== 'chaos' && command !== 'soak') {
    throw new MusterError('usage', `'${command}' is no command. Give run, list, chaos, soak or seeded.`)
  }
  if (command !== 'run' && names.length > 0)
    throw new MusterError('usage', `${command} takes only options. See --help.`)
  const minutes = parseCount(values.minutes ?? '30', '--minutes', 1)
  const jobCount = parseCount(values.jobs ?? '1000', '--jobs', 1)
  const scenarios = command === 'run' ? scenarioFiles(names).map((file) => loadScenario(file, values.quick)) : []
  // Exiting is what ends the agents, and removes their files. Inside namespaces, the process outside sees to that.
  for (const signal of isInsideNamespaces() ? [] : (['SIGINT', 'SIGTERM', 'SIGHUP'] as const)) {
    process.on(signal, () => process.exit(EXIT[signal]))
  }
  if (values.namespaces && !isInsideNamespaces()) return rerunInNamespaces()

  const level = values.namespaces ? 'namespaces' : 'processes'
  const options = { level, print: console.log, keepIn: values.keep && fromCaller(values.keep) } as const
  if (command === 'run') return runAll(scenarios, options)
  const faults = await (command === 'soak' ? runSoak(minutes * 60_000, options) : runChaos(jobCount, options))
  return faults.length > 0 ? EXIT.failed : EXIT.ok
}

function list(): number {
  for (const [name, file] of shippedScenarios()) console.log(`${name.padEnd(20)} ${loadScenario(file).name}`)
  return EXIT.ok
}

function scenarioFiles(names: string[]): string[] {
  const shipped = shippedScenarios()
  if (names.length === 0) throw new MusterError('usage', "run needs a scenario: a file, a name from 'list', or 'all'.")
  return names.flatMap((name) => {
    if (name === 'all') return [...shipped.values()]
    const file = shipped.get(name) ?? fromCaller(name)
    if (existsSync(file)) return file
    throw new MusterError('usage', `'${name}' is no file, and no shipped scenario. 'list' names those.`)
  })
}

async function runAll(scenarios: Scenario[], options: RunOptions): Promise<number> {
  const failed: string[] = []
  for (const scenario of scenarios) {
    const keepIn = options.keepIn && path.join(options.keepIn, path.parse(scenario.file).name)
    if ((await runScenario(scenario, { ...options, keepIn })).length > 0) failed.push(scenario.name)
    console.log()
  }
  console.log(`${scenarios.length - failed.length} of ${scenarios.length} passed`)
  for (const name of failed) console.log(`FAIL  ${name}`)
  return failed.length > 0 ? EXIT.failed : EXIT.ok
}

process.exitCode = await main(process.argv.slice(2)).catch((error) => {
  const misused =
    codeOf(error)?.startsWith('ERR_PARSE_ARGS') || (error instanceof MusterError && error.kind === 'usage')
  if (!misused && !(error instanceof MusterError)) throw error
  console.error(`simnet: ${messageOf(error)}`)
  return misused ? EXIT.usage : EXIT.unavailable
})
