// `npm run bench`. docs/performance.md says what each benchmark does.
import { spawnSync } from 'node:child_process'
import { existsSync, writeFileSync } from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { parseArgs } from 'node:util'
import { messageOf } from '../../../src/base/errors.ts'
import { direct, oneMinion, relayed } from './commands.ts'
import { endurance, idle } from './footprint.ts'
import { history } from './history.ts'
import { largeFleet } from './large-fleet.ts'
import { recorded } from './recorded.ts'
import { returner } from './returner.ts'
import type { Benchmark, Options } from './rows.ts'
import { states } from './states.ts'
import { formatTable, missesTarget, type Summary, summarise } from './table.ts'

const BENCHMARKS = new Map<string, Benchmark>(
  Object.entries({
    one: oneMinion,
    direct,
    relayed,
    fleet: largeFleet,
    recorded,
    history,
    states,
    returner,
    idle,
    endurance,
  }),
)

const USAGE = `Usage: npm run bench -- [OPTIONS] [BENCHMARK...]

Benchmarks, all by default: ${[...BENCHMARKS.keys()].join(', ')}

  --salt DIR     Measure Salt, whose commands are in DIR
  --serf FILE    The serf program (the one on the path)
  --scale N      Multiply every size by N (1)
  --runs N       How often to time each command (11)
  --json FILE    Also write the figures as JSON
  --default-deadline
                 Give the timed jobs of fleet and recorded no deadline of their own, and fail if a target is ever lost

Exit status: 0 if every target holds, 1 if one is missed, 2 if a benchmark failed, 64 for wrong usage.`

function positive(flag: string, text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text)
  throw new Error(`${flag} takes a number above 0, not '${text}'`)
}

function readArguments(): { chosen: string[]; options: Omit<Options, 'attempt'>; json: string | undefined } {
  const text = { type: 'string' } as const
  const flag = { type: 'boolean' } as const
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { salt: text, serf: text, scale: text, runs: text, json: text, 'default-deadline': flag, help: flag },
  })
  if (values.help) {
    console.log(USAGE)
    process.exit(0)
  }
  const { salt = null, serf = 'serf', scale = '1', runs = '11', json } = values
  const unknown = positionals.find((name) => !BENCHMARKS.has(name))
  const hasSerf = spawnSync(serf, ['version']).status === 0
  if (process.platform !== 'linux') throw new Error('the benchmarks read /proc, and so need Linux')
  if (unknown) throw new Error(`there is no benchmark '${unknown}'`)
  if (salt !== null && !existsSync(path.join(salt, 'salt-master'))) throw new Error(`${salt} holds no salt-master`)
  if (values.serf !== undefined && !hasSerf) throw new Error(`cannot run ${serf}`)
  if (json && !existsSync(path.dirname(json))) throw new Error(`there is no directory ${path.dirname(json)}`)
  const sizes = { scale: positive('--scale', scale), runs: Math.ceil(positive('--runs', runs)) }
  const chosen = positionals.length > 0 ? positionals : [...BENCHMARKS.keys()]
  const defaultDeadline = values['default-deadline'] === true
  return { chosen, options: { ...sizes, defaultDeadline, salt, serf: hasSerf ? serf : null }, json }
}

async function measure({ chosen, options, json }: ReturnType<typeof readArguments>): Promise<number> {
  const rows: Summary[] = []
  const failures: Record<string, string> = {}
  const memory = `${Math.round(os.totalmem() / 2 ** 30)} GiB`
  const machine = `${os.availableParallelism()} cores of ${os.cpus()[0]?.model}, ${memory}, Node.js ${process.version}`
  let unfinished: string | undefined
  // At the exit, so that a run which is stopped or crashes still gives what it has measured.
  process.once('exit', (status) => {
    if (unfinished) {
      failures[unfinished] = `the run ended in the middle of it, with status ${status}`
      console.error(`${unfinished}: FAILED: ${failures[unfinished]}`)
    }
    console.log(`${machine}\nMedian (least to most). The ratio is muster's over the other's.\n\n${formatTable(rows)}`)
    if (json) writeFileSync(json, `${JSON.stringify({ machine, scale: options.scale, rows, failures }, null, 2)}\n`)
  })
  const attempt: Options['attempt'] = (part, work) =>
    work().catch((error) => {
      const cause = error instanceof Error && error.cause ? ` (${messageOf(error.cause)})` : ''
      failures[part] = `${messageOf(error)}${cause}`
      console.error(`${part}: FAILED: ${failures[part]}`)
      return null
    })
  for (const name of chosen) {
    unfinished = name
    const startMs = performance.now()
    const own: Options = { ...options, attempt: (part, work) => attempt(`${name}, ${part}`, work) }
    await attempt(name, async () => {
      for await (const row of BENCHMARKS.get(name)?.(own) ?? []) rows.push(summarise(row))
      console.error(`${name}: measured in ${Math.round((performance.now() - startMs) / 1000)} s`)
    })
  }
  unfinished = undefined
  return Object.keys(failures).length > 0 ? 2 : Number(rows.some(missesTarget))
}

// Exiting runs the hooks that print the table and kill what was started. So this must not run under the `tsx` command,
// which kills a program that is too busy to take a signal at once, as this one is while it prepares a large fleet.
for (const signal of ['SIGHUP', 'SIGINT', 'SIGTERM'] as const)
  process.once(signal, () => process.exit(128 + os.constants.signals[signal]))
try {
  process.exit(await measure(readArguments()))
} catch (error) {
  console.error(`bench: ${messageOf(error)}. See: npm run bench -- --help`)
  process.exit(64)
}
