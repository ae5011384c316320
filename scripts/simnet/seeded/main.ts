// `npm run simnet -- seeded`. The histories run from a bundle in a process of their own, where they are much faster.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { build } from 'esbuild'
import { messageOf } from '../../../src/base/errors.ts'

const USAGE = `Usage: npm run simnet -- seeded [--count N] [--from SEED] | --seed SEED

  --count N     Play this many histories (1000)
  --from SEED   The seed of the first (1)
  --seed SEED   Replay one history, and print its transcript`
const SEED_MAX = 2 ** 31 - 1

/** `argv` is what follows `seeded`. Resolves to the exit status. */
export async function main(argv: string[], output: NodeJS.WritableStream = process.stdout): Promise<number> {
  if (argv.includes('--help') || argv.includes('-h')) {
    output.write(`${USAGE}\n`)
    return 0
  }
  let words: string[]
  try {
    words = readArguments(argv)
  } catch (error) {
    console.error(`simnet: ${messageOf(error)}\n${USAGE}`)
    return 64
  }
  const directory = await mkdtemp(join(tmpdir(), 'muster-seeded-'))
  // Ctrl-C reaches the child too, which prints what it has so far.
  const outlast = (): void => {}
  process.on('SIGINT', outlast)
  try {
    const outfile = join(directory, 'run.mjs')
    const entryPoints = [fileURLToPath(new URL('run.ts', import.meta.url))]
    await build({ entryPoints, outfile, bundle: true, sourcemap: true, format: 'esm', platform: 'node' })
    const flags =
      words[0] === 'replay' ? ['--enable-source-maps'] : ['--max-semi-space-size=64', '--single-threaded-gc']
    // Reasons name the time of day, which must not depend on where a seed is replayed.
    const env = { ...process.env, TZ: 'UTC' }
    const child = spawn(process.execPath, [...flags, outfile, ...words], { env, stdio: ['ignore', 'pipe', 'inherit'] })
    child.stdout.pipe(output, { end: false })
    const [status] = await once(child, 'close')
    return status ?? 1
  } finally {
    process.off('SIGINT', outlast)
    await rm(directory, { recursive: true })
  }
}

function readArguments(args: string[]): string[] {
  const text = { type: 'string' } as const
  const { values } = parseArgs({ args, options: { count: text, from: text, seed: text } })
  for (const [name, value] of Object.entries(values)) {
    if (/^[1-9]\d*$/.test(value) && Number(value) <= SEED_MAX) continue
    throw new Error(`--${name} takes a whole number from 1 to ${SEED_MAX}, not '${value}'.`)
  }
  const { seed, from, count } = values
  if (seed && (from || count)) throw new Error('--seed replays one history, so it takes no --count or --from.')
  return seed ? ['replay', seed] : ['sweep', from ?? '1', count ?? '1000']
}
