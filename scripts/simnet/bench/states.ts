// State runs that find nothing to change, as nearly every run on a settled fleet does.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import path from 'node:path'
import * as v from 'valibot'
import { populate, withFleet } from './fleets.ts'
import { count, names, type Options, type Row, scaled } from './rows.ts'
import { SALT_RUNS, withSalt } from './salt.ts'
import { type Question, sample, sampleBoth, timeCommand } from './timing.ts'

const Steps = v.record(v.string(), v.object({ result: v.literal(true), changes: v.record(v.string(), v.unknown()) }))

/** Writes an SLS file that manages `size` files, each from a source of its own. Gives its first run and its later ones. */
function writeStates(root: string, name: string, size: number): { first: Question; again: Question } {
  const sources = path.join(root, 'tree', name)
  mkdirSync(sources, { recursive: true })
  const states = names('file', size).map((file) => {
    writeFileSync(path.join(sources, file), `${name} ${file}\n`.repeat(50))
    const args = [`source: salt://${name}/${file}`, "mode: '0640'", 'makedirs: True']
    return `${path.join(root, 'out', name, file)}:\n  file.managed:\n${args.map((arg) => `    - ${arg}\n`).join('')}`
  })
  writeFileSync(`${sources}.sls`, states.join('\n'))
  const changing = (changed: number): Question => ({
    words: ['state.apply', name],
    isRight(answer) {
      const steps = v.is(Steps, answer) ? Object.values(answer) : []
      return steps.length === size && steps.filter(({ changes }) => Object.keys(changes).length > 0).length === changed
    },
  })
  return { first: changing(size), again: changing(0) }
}

export async function* states(options: Options): AsyncIterable<Row> {
  const size = scaled(100, options)
  const root = mkdtempSync(path.join(tmpdir(), 'muster-'))
  try {
    const [few, many] = [writeStates(root, 'few', size), writeStates(root, 'many', 10 * size)]
    const config = { file_roots: { base: [path.join(root, 'tree')] } }
    const [samples, tenfold] = await withFleet(async (fleet) => {
      const { master } = await populate(fleet, { minions: 1, relays: 0 }, config)
      const timer = (question: Question) => () => timeCommand(master, question, 1)
      for (const { first } of [few, many]) await timer(first)()
      return sampleBoth(options.runs, timer(few.again), timer(many.again))
    })
    // Salt finds the files as muster left them. Its first run fills its cache.
    const salt = await withSalt(options, { minions: 1, syndics: 0, config }, async (peer) =>
      (await sample(1 + SALT_RUNS, () => peer.time(few.again, 1))).slice(1),
    )
    const work = (states: number): string => `${count(states)} unchanged \`file.managed\``
    yield { work: work(size), unit: 'ms', samples, against: [{ peer: 'Salt', samples: salt, maxRatio: 1 / 10 }] }
    const against = [{ peer: `${count(size)} of them`, samples, maxRatio: 12 }]
    yield { work: work(10 * size), unit: 'ms', samples: tenfold, against }
  } finally {
    rmSync(root, { recursive: true, force: true })
  }
}
