// The program that main.ts bundles: plays the histories from one seed on, or replays one with its transcript.
import { playHistory } from './history.ts'
import { Violation } from './stage.ts'
import { Tally } from './tally.ts'

/** A shorter run may well miss a rare fault by chance. */
const COMPLETE_FROM_COUNT = 200
const FAILURES_MAX = 10
const PROGRESS_EVERY = 500

function explain(error: Error): string {
  return error instanceof Violation ? error.message : (error.stack ?? error.message)
}

async function replay(seed: number): Promise<number> {
  const failure = await playHistory(seed, new Tally(), console.log)
  console.log(`seed ${seed}: ${failure ? explain(failure) : 'clean'}`)
  return failure ? 1 : 0
}

async function sweep(from: number, count: number): Promise<number> {
  const tally = new Tally()
  const startMs = performance.now()
  const failed: number[] = []
  let played = 0
  let interrupted = false
  process.once('SIGINT', () => {
    interrupted = true
  })
  for (; played < count && failed.length < FAILURES_MAX && !interrupted; played++) {
    if (played > 0 && played % PROGRESS_EVERY === 0) console.error(`${played} of ${count} played`)
    const failure = await playHistory(from + played, tally)
    if (!failure) continue
    failed.push(from + played)
    console.log(`seed ${from + played}: ${explain(failure)}`)
  }
  const seconds = ((performance.now() - startMs) / 1000).toFixed(1)
  const missing = played >= COMPLETE_FROM_COUNT ? tally.missing() : []
  console.log(tally.table())
  console.log(
    `${played} histories from seed ${from} in ${seconds} s: ${failed.length ? `${failed.length} failed` : 'clean'}`,
  )
  if (failed.length > 0) console.log(`To replay one: npm run simnet -- seeded --seed ${failed[0]}`)
  if (missing.length > 0) console.log(`These never occurred, and so are untested: ${missing.join(', ')}`)
  return failed.length + missing.length > 0 ? 1 : interrupted ? 130 : 0
}

const words = process.argv.slice(2)
const [mode, from, count] = words
if (/^(replay|sweep [1-9]\d*) [1-9]\d*$/.test(words.join(' '))) {
  process.exitCode = await (mode === 'replay' ? replay(Number(from)) : sweep(Number(from), Number(count)))
} else {
  console.error(
    `This takes 'sweep FROM COUNT' or 'replay SEED', not '${words.join(' ')}'. See: npm run simnet -- seeded -h`,
  )
  process.exitCode = 64
}
