// From the options of `exec` to what the master is asked for.

import { parseDurationMs, parseSomeTimeMs } from '../base/duration.ts'
import { MusterError } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import { parseAmount, parseCount } from '../protocol/amount.ts'
import type { Call, Rollout, Submission, Target } from '../protocol/job.ts'
import { type OptionValues, readOption } from './command.ts'
import { refused } from './salt-options.ts'
import { notice } from './terminal.ts'

const target = { group: 'Targeting (a glob of ids by default):', type: 'boolean' } as const

export const targetOptions = {
  list: { ...target, alias: 'L', describe: 'Ids with commas between them: web1,db1' },
  pcre: { ...target, alias: 'E', describe: 'A regular expression for ids' },
  grain: { ...target, alias: 'G', describe: 'A grain and a glob: os:Debian' },
  'grain-pcre': { ...target, alias: 'P', describe: 'A grain and a regular expression' },
  pillar: { ...target, alias: 'I', describe: 'A pillar key and a glob: env:prod' },
  'pillar-pcre': { ...target, alias: 'J', describe: 'A pillar key and a regular expression' },
  ipcidr: { ...target, alias: 'S', describe: 'An address or a subnet: 10.0.0.0/24' },
  nodegroup: { ...target, alias: 'N', describe: "A group from the master's config" },
  compound: { ...target, alias: 'C', describe: "Several joined: 'G@role:web and not web1'" },
  site: { ...target, type: 'string', describe: 'Only the matches in SITE' },
  delimiter: { ...target, type: 'string', describe: "What parts a grain's path (':')" },
  range: refused('boolean', 'muster asks no range server; give the ids with -L', 'R'),
  hosts: refused('boolean', "list the known hosts with 'muster key -L'", 'H'),
} as const

const rollout = { group: 'Rollout:', type: 'string' } as const

export const submissionOptions = {
  timeout: { group: 'Job:', type: 'string', alias: 't', describe: 'How long the job may take to start (5s)' },
  'deliver-within': { group: 'Job:', type: 'string', describe: 'Hold the job this long for minions that are down' },
  return: { group: 'Job:', type: 'string', describe: 'Also send the results to these returners: pgjsonb,etcd,webhook' },
  batch: { ...rollout, alias: ['b', 'batch-size'], describe: 'Run on at most N or N% at a time' },
  'batch-per-site': {
    ...rollout,
    optionalValue: /^[\d.]+%?$/,
    describe: 'At most N or N% at a time in each site; bare, it applies -b to each site',
  },
  'batch-wait': { ...rollout, describe: 'Leave a slot empty this long after its target finishes' },
  canary: { ...rollout, describe: 'N targets must be ok before the rest start' },
  'max-fail': { ...rollout, describe: 'Stop once more than N or N% have failed' },
  failhard: { ...rollout, type: 'boolean', describe: 'Stop at the first failure' },
  'lost-wait': { ...rollout, describe: 'How long a lost target keeps its slot (5m)' },
  subset: { ...rollout, describe: 'Run on N of the matches, chosen at random' },
  'batch-safe-limit': { ...rollout, describe: 'Roll out in batches if this many match' },
  'batch-safe-size': { ...rollout, describe: 'The size of those batches (8)' },
} as const

type SubmissionOptions = OptionValues<typeof submissionOptions>

const TARGET_TYPES = [
  ['list', 'list'],
  ['pcre', 'pcre'],
  ['grain', 'grain'],
  ['grain-pcre', 'grain_pcre'],
  ['pillar', 'pillar'],
  ['pillar-pcre', 'pillar_pcre'],
  ['ipcidr', 'ipcidr'],
  ['nodegroup', 'nodegroup'],
  ['compound', 'compound'],
] as const

export function readTarget(expression: string, options: OptionValues<typeof targetOptions>): Target {
  const [chosen, other] = TARGET_TYPES.filter(([flag]) => options[flag])
  if (chosen && other) {
    throw new MusterError('usage', `--${chosen[0]} and --${other[0]} cannot both be given. Join targets with -C.`)
  }
  if (options.delimiter === '') throw new MusterError('usage', '--delimiter cannot be empty.')
  return { type: chosen?.[1] ?? 'glob', expression, delimiter: options.delimiter ?? ':', site: options.site ?? null }
}

export function readSubmission(target: Target, calls: Call[], options: SubmissionOptions): Submission {
  return {
    target,
    calls,
    timeoutMs: readOption(options, 'timeout', parseSomeTimeMs),
    deliverWithinMs: readOption(options, 'deliver-within', parseSomeTimeMs),
    rollout: readRollout(options),
    subset: readOption(options, 'subset', (text, what) => parseCount(text, what, 1)),
    safeLimit: readOption(options, 'batch-safe-limit', parseCount),
    safeWindow: readOption(options, 'batch-safe-size', parseAmount),
    ...(options.return && { returners: options.return.split(',').map((name) => name.trim()) }),
  }
}

function readRollout(options: SubmissionOptions): Rollout | null {
  const batch = options.batch === undefined ? null : parseAmount(options.batch, '-b')
  const perSite = options['batch-per-site'] === ''
  if (perSite && !batch) {
    throw new MusterError('usage', '--batch-per-site needs a size. Give -b N with it, or --batch-per-site=N.')
  }
  const maxFail = readOption(options, 'max-fail', (text, what) => parseAmount(text, what, 0))
  const rollout: Rollout = {
    window: perSite ? null : batch,
    siteWindow: perSite ? batch : readOption(options, 'batch-per-site', parseAmount),
    waitMs: readOption(options, 'batch-wait', parseDurationMs) ?? 0,
    canary: readOption(options, 'canary', parseCount) ?? 0,
    maxFail: options.failhard ? { size: 0, percent: false } : maxFail,
    lostWaitMs: readOption(options, 'lost-wait', parseDurationMs) ?? limits.lostWaitMs,
  }
  if (rollout.window || rollout.siteWindow || rollout.canary > 0) return rollout

  if (maxFail) {
    throw new MusterError('usage', '--max-fail can stop only a rollout. Add -b N, or every target starts at once.')
  }
  const idle = (['failhard', 'batch-wait', 'lost-wait'] as const).filter((name) => options[name] !== undefined)
  for (const name of idle) notice(`--${name} has no effect without -b.`)
  return null
}
