import type { Entry } from '../../config/entry.ts'
import { featureOptions, option } from '../../config/option.ts'
import { readMineReaders } from '../../config/peer-rules.ts'
import { asWritten, durationIn, flag } from '../../config/schemas.ts'

export const mineOptions = featureOptions('mine', 'The mine and schedules', {
  functions: option('mine_functions', asWritten, null, {
    help: "What a minion puts in the mine. Laid over the pillar's, name by name",
  }),
  intervalMs: option('mine_interval', readIntervalMs, 3_600_000, {
    help: 'How often it runs them: minutes, or a duration such as `30s`',
    cost: 'Shorter is more work for minions and masters. Longer leaves older data in the mine',
  }),
  enabled: option('mine_enabled', flag, true, 'With `false` they run only on `mine.update`'),
  /** Null lets every minion read every name. */
  readers: option('mine_get', readMineReaders, null, {
    help: "On a master: under a regular expression for a minion's id, regular expressions for the names it may read",
    shown: 'all',
    salt: 'fleet',
  }),
})

function readIntervalMs(entry: Entry): number {
  const ms = durationIn(60_000, entry)
  if (ms < 100) throw entry.wrong('give minutes, or a duration such as 30s. To stop the updates: mine_enabled: false')
  return ms
}
