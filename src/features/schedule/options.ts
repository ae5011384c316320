import type { Config } from '../../config/config.ts'
import { combined, featureOptions, key, option } from '../../config/option.ts'
import { asWritten, words } from '../../config/schemas.ts'
import { bareCall, typedCall } from '../../protocol/calls.ts'
import type { Call } from '../../protocol/job.ts'
import type { Value } from '../../value/value.ts'

const BOTH_ACT = 'while Salt runs too, both act on it'

const STARTUP_STATES = new Map([
  ['highstate', { fun: 'state.highstate', key: null }],
  ['sls', { fun: 'state.sls', key: 'sls_list' }],
  ['top', { fun: 'state.top', key: 'top_file' }],
])

export const scheduleOptions = featureOptions('schedule', 'The mine and schedules', {
  jobs: option('schedule', asWritten, null, {
    help: "Jobs by name: functions on a minion, runners on a master. Laid over the pillar's, name by name",
    saltNote: BOTH_ACT,
  }),
  returners: option('schedule_returner', words, [], "Returners for all of a minion's scheduled jobs"),
  startup: combined('startup_states', readStartup, null, {
    help: '`highstate`, `sls` or `top`: applied once at each start of the agent, when a master is first in reach',
    until: 'start',
    saltNote: BOTH_ACT,
    with: [key('sls_list top_file', 'What `sls` and `top` apply')],
  }),
})

function readStartup(config: Config): Call | null {
  const given: Record<string, Value | undefined> = {
    sls_list: config
      .get('sls_list')
      ?.commaItems()
      .map((item) => item.text())
      .join(),
    top_file: config.get('top_file')?.text(),
  }
  const entry = config.get('startup_states')
  if (!entry || entry.value === '') return null
  const { fun, key } = entry.choice(STARTUP_STATES)
  const argument = key && given[key]
  if (key && !argument) throw entry.wrong(`this needs ${key}, which is not set.`)
  return argument ? typedCall(fun, [argument]) : bareCall(fun)
}
