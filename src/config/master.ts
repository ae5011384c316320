// The options of a master's jobs.

import { limits } from '../base/limits.ts'
import type { Config } from './config.ts'
import { readNodegroups } from './nodegroups.ts'
import { combined, key, option, section } from './option.ts'
import { readPeerRules, readPeerRunRules } from './peer-rules.ts'
import { count, durationFrom, durationIn } from './schemas.ts'

const HOUR_MS = 3_600_000
const deadline = durationFrom(1, 'no job could start within 0 seconds. Give a longer time.')
const MASTERS = { section: 'Masters', salt: 'fleet' } as const

export const masterOptions = section(MASTERS, {
  timeoutMs: option('timeout', deadline, limits.startDeadlineMs, {
    help: 'The start deadline of a job with no `-t`',
    cost: 'A longer one keeps a command waiting for hosts that are down. Under a shorter one, slow hosts refuse the job',
  }),
  /** Each group as a compound target. */
  nodegroups: option('nodegroups', readNodegroups, new Map(), {
    help: 'For `-N`: a compound target, a list of its words, or a list of ids or regular expressions',
  }),
  batchSafeLimit: option('batch_safe_limit', count, 0, {
    help: 'A job with no `-b` and this many targets rolls out in batches. 0 turns it off',
    cost: 'A lower one slows more jobs. A higher one lets a mistake reach more hosts at once',
    saltNames: 'batch_safe_*',
  }),
  batchSafeSize: option(
    'batch_safe_size',
    (entry) => entry.amount(),
    { size: 8, percent: false },
    {
      help: 'The size of those batches, in hosts or as a percentage',
      shown: '8',
      cost: 'Larger ones end sooner, and change more hosts at once',
    },
  ),
  retentionMs: combined('keep_jobs_seconds', readRetentionMs, limits.retentionMs, {
    help: 'How long jobs and results are kept; 0 means until the size limit',
    cost: 'Longer takes more disk. A job that is gone cannot be looked up or retried',
    saltNames: 'keep_jobs*',
    with: [key('keep_jobs', 'The same, in hours')],
  }),
  retentionMaxBytes: option('keep_jobs_max_bytes', (entry) => entry.count(1), limits.retentionMaxBytes, {
    help: 'How much of them is kept, in bytes',
    cost: 'More takes more disk. With less, the oldest jobs go before their time',
  }),
  peer: option('peer', readPeerRules, [], {
    help: "The functions that minions may call: under a regular expression for the caller's id, regular expressions for functions, optionally under a target",
  }),
  peerRun: option('peer_run', readPeerRunRules, [], 'The same, for runners'),
})

function readRetentionMs(config: Config): number | undefined {
  const hours = config.get('keep_jobs')
  const hoursMs = hours && durationIn(HOUR_MS, hours)
  const ms = config.get('keep_jobs_seconds')?.durationMs() ?? hoursMs
  // Salt's 0 keeps jobs for ever.
  return ms === 0 ? Number.MAX_SAFE_INTEGER : ms && Math.ceil(ms)
}
