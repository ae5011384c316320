// The scenario format, which docs/simnet.md describes.
import * as v from 'valibot'
import { parseDurationMs } from '../../../src/base/duration.ts'
import { Count, Role } from '../../../src/protocol/names.ts'
import { OUTCOMES } from '../../../src/protocol/outcome.ts'

/** Reads a scalar with a function that throws on what it cannot read. */
function readWith<T>(read: (text: string) => T, wanted: string) {
  return v.pipe(
    v.union([v.string(), v.number()], `give ${wanted}`),
    v.rawTransform(({ dataset, addIssue, NEVER }) => {
      try {
        return read(String(dataset.value))
      } catch {
        addIssue({ message: `'${dataset.value}' is not ${wanted}` })
        return NEVER
      }
    }),
  )
}

const Duration = readWith((text) => parseDurationMs(text, ''), 'a duration, such as 500ms, 30s or 5m')
const Offset = readWith(
  (text) => (text.startsWith('-') ? -1 : 1) * parseDurationMs(text.replace(/^[+-]/, ''), ''),
  'an offset, such as +3h or -90s',
)
const Pattern = readWith((text) => new RegExp(text, 'm'), 'a regular expression')
const Share = v.pipe(
  v.string('give a percentage, such as 10%'),
  v.regex(/^(100|\d\d?(\.\d+)?)%$/, 'give a percentage, such as 10%'),
  v.transform((text) => Number.parseFloat(text) / 100),
)
const Word = v.pipe(v.string(), v.regex(/^[a-z][a-z\d-]{0,39}$/, 'a name has lower-case letters, digits and hyphens'))
const Size = v.pipe(Count, v.minValue(1))

function oneOrMore<T extends v.GenericSchema<unknown, unknown>>(item: T) {
  return v.pipe(
    v.unknown(),
    v.transform((given) => (Array.isArray(given) ? given : [given])),
    v.array(item),
  )
}

const Host = v.strictObject({
  role: v.optional(Role, 'minion'),
  site: v.optional(Word),
  join: v.optional(oneOrMore(Word)),
  latency: v.optional(Duration, 0),
  clock: v.optional(Offset),
  crowd: v.optional(Size),
  quick: v.optional(Size),
  config: v.optional(v.record(v.string(), v.unknown()), {}),
})

const within = v.optional(Duration)
const from = v.optional(oneOrMore(Word))

function step<
  const Verb extends string,
  Subject extends v.GenericSchema<unknown, unknown>,
  More extends v.ObjectEntries,
>(verbs: Verb[], subject: Subject, more: More) {
  return v.strictObject({ verb: v.picklist(verbs), subject, ...more })
}

const Hosts = oneOrMore(Word)

const STEPS = [
  step(['job'], Word, {
    target: v.optional(v.string(), '*'),
    options: v.optional(v.string(), ''),
    run: v.optional(v.string(), ':'),
    hold: v.optional(v.boolean(), false),
    on: v.optional(Word),
  }),
  step(['release'], Word, {}),
  step(['expect'], Word, {
    outcomes: v.optional(v.record(v.string(), oneOrMore(v.picklist(OUTCOMES))), {}),
    reasons: v.optional(v.record(v.string(), Pattern), {}),
    output: v.optional(v.record(v.string(), Pattern), {}),
    runs: v.optional(v.record(v.string(), Count), {}),
    started: v.optional(Count, 0),
    ended: v.optional(Count, 0),
    within,
  }),
  step(['muster'], v.string(), {
    on: v.optional(Word),
    status: v.optional(Count, 0),
    prints: v.optional(oneOrMore(Pattern), []),
    within,
    for: v.optional(Duration, 0),
  }),
  step(['links'], Word, { made: Count, within }),
  step(['wait'], Duration, { quick: v.optional(Duration) }),
  step(['kill', 'reboot', 'stop', 'start', 'restart', 'freeze', 'starve', 'thaw'], Hosts, {}),
  step(['fill', 'free', 'clone', 'move'], Hosts, {}),
  step(['clock'], Hosts, { by: Offset }),
  step(['cut', 'blackhole', 'drop', 'reset', 'heal'], Hosts, { from }),
  step(['idle'], Hosts, { from, after: Duration, quick: v.optional(Duration) }),
  step(['loss'], Hosts, { from, share: Share }),
] as const

const VERBS = STEPS.flatMap(({ entries }) => entries.verb.options)

/** A step's first key is its verb. */
const Step = v.pipe(
  v.record(v.string(), v.unknown(), "a step is a map, such as 'kill: web1'"),
  v.transform((given) => {
    const [[verb, subject] = [], ...more] = Object.entries(given)
    return { ...Object.fromEntries(more), verb, subject }
  }),
  v.variant('verb', STEPS, ({ received }) => `${received} is no step. Begin with one of ${VERBS.join(', ')}`),
)

export const ScenarioFile = v.strictObject({
  name: v.string(),
  hosts: v.record(Word, v.nullish(Host, {})),
  timeline: v.array(Step),
})

export type HostSpec = v.InferOutput<typeof Host>
export type Step = v.InferOutput<typeof Step>
export type StepOf<Verb extends Step['verb']> = Extract<Step, { verb: Verb }>

export interface Scenario {
  name: string
  file: string
  hosts: Map<string, HostSpec>
  /** `text` is the step's first line, as it was written. */
  timeline: { step: Step; line: number; text: string }[]
}
