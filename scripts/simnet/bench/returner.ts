// What a returner costs a job, with its database on the same cores.
import { findPostgres, Postgres } from '../postgres.ts'
import { until } from '../until.ts'
import { quiet } from '../usage.ts'
import { populate, runningPids, withFleet } from './fleets.ts'
import { type Options, type Row, scaled } from './rows.ts'
import { PING, sample, timeCommand } from './timing.ts'

const ROUNDS = 2
const MAX_RATIO = 1.1

/**
 * One fleet runs a series of jobs with the returner, and a series without, in turns. Within a series nothing waits for
 * the database, so its writes fall among the jobs that caused them.
 */
export async function* returner(options: Options): AsyncIterable<Row> {
  const minions = scaled(50, options)
  const work = `\`test.ping\`, ${minions} minions, \`--return pgjsonb\``
  const bin = findPostgres()
  if (bin === undefined)
    return yield { work, unit: 'ms', samples: [], against: [{ peer: 'PostgreSQL', samples: null }] }
  const database = await Postgres.create(bin)
  const [samples, plain]: [number[], number[]] = [[], []]
  try {
    await withFleet(async (fleet) => {
      const { master } = await populate(fleet, { minions, relays: 0 }, database.settings)
      const returned = { ...PING, words: [...PING.words, '--return', 'pgjsonb'] }
      await quiet(runningPids(fleet))
      for (let round = 0; round < ROUNDS; round++) {
        plain.push(...(await sample(options.runs, () => timeCommand(master, PING, minions))))
        samples.push(...(await sample(options.runs, () => timeCommand(master, returned, minions))))
        await until(
          'every result to be written',
          async () => (await database.count('salt_returns')) === samples.length * minions,
        )
      }
    })
  } finally {
    await database.destroy()
  }
  yield { work, unit: 'ms', samples, against: [{ peer: 'no returner', samples: plain, maxRatio: MAX_RATIO }] }
}
