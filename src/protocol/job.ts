// What an operator asks for when submitting a job.
import * as v from 'valibot'
import { Bytes, Count, Key, Name } from './names.ts'

/** One function and its arguments. A compound command is several. */
export const Call = v.object({
  fun: v.pipe(v.string(), v.maxLength(200)),
  /** Command-line words. The minion reads them, since only it knows the parameters' types. */
  words: v.array(v.string()),
  /** The keywords whose values stay text, as `--no-parse` asks. */
  unparsed: v.array(v.string()),
  /** Arguments that are values already: the encoding of `[args, kwargs]`. They follow the words. */
  typed: v.nullable(Bytes),
  /** The parts of the arguments that the sender knows to be secrets. Never stored with the job. */
  secrets: v.optional(v.array(v.string())),
  /** Set by the issuer while a caller waits for the return unmasked: the one-time key to seal it to. */
  sealTo: v.optional(Key),
})
export type Call = v.InferOutput<typeof Call>

/** Salt's `tgt_type` names. */
export const TARGET_TYPES = [
  'glob',
  'list',
  'pcre',
  'grain',
  'grain_pcre',
  'pillar',
  'pillar_pcre',
  'ipcidr',
  'nodegroup',
  'compound',
] as const

export const Target = v.object({
  type: v.picklist(TARGET_TYPES),
  /** A list is comma-separated. */
  expression: v.string(),
  /** Separates the parts of a grain's path. */
  delimiter: v.string(),
  /** Narrows the match to one site. */
  site: v.nullable(Name),
})
export type Target = v.InferOutput<typeof Target>

/** A number of targets, or a percentage of them. */
export const Amount = v.object({ size: v.pipe(v.number(), v.finite(), v.minValue(0)), percent: v.boolean() })
export type Amount = v.InferOutput<typeof Amount>

export const Rollout = v.object({
  /** How many targets may have the job at once, in all and in each site. */
  window: v.nullable(Amount),
  siteWindow: v.nullable(Amount),
  /** How long a slot stays empty after its target has finished. */
  waitMs: Count,
  /** This many targets go first, and must all be `ok` before the rest start. */
  canary: Count,
  /** The rollout stops when more than this many have failed. `--failhard` is 0. */
  maxFail: v.nullable(Amount),
  /** How long a `lost` target keeps its slot. */
  lostWaitMs: Count,
  /** For a step of an orchestration: these ids do not count toward `maxFail`. */
  mayFail: v.optional(v.array(v.string())),
  /** For a step of an orchestration: a return of False counts as a failure. */
  falseFails: v.optional(v.boolean()),
})
export type Rollout = v.InferOutput<typeof Rollout>

export const Submission = v.object({
  target: Target,
  calls: v.pipe(v.array(Call), v.minLength(1)),
  /** The start deadline; null takes the master's `timeout`. */
  timeoutMs: v.nullable(Count),
  deliverWithinMs: v.nullable(Count),
  rollout: v.nullable(Rollout),
  subset: v.nullable(Count),
  /** Salt's `batch_safe_limit` and `batch_safe_size`; null takes the master's. */
  safeLimit: v.nullable(Count),
  safeWindow: v.nullable(Amount),
  /** The names that `--return` gives. */
  returners: v.optional(v.array(v.string())),
})
export type Submission = v.InferOutput<typeof Submission>
