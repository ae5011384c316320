// The settings of the mine and the schedule, under Salt's keys.

import { bareCall, typedCall } from '../protocol/calls.ts'
import type { Call } from '../protocol/job.ts'
import type { Value } from '../value/value.ts'
import type { Config } from './config.ts'
import { readMineReaders } from './peer-rules.ts'
import type { RoutineSettings } from './settings.ts'

const STARTUP_STATES = new Map([
  ['highstate', { fun: 'state.highstate', key: null }],
  ['sls', { fun: 'state.sls', key: 'sls_list' }],
  ['top', { fun: 'state.top', key: 'top_file' }],
])

export function readRoutineSettings(config: Config, base: RoutineSettings): RoutineSettings {
  const readers = config.get('mine_get')
  const intervalMs = readMineIntervalMs(config) ?? base.mineIntervalMs
  return {
    mineFunctions: config.get('mine_functions')?.value ?? base.mineFunctions,
    mineIntervalMs: config.get('mine_enabled')?.boolean() === false ? null : intervalMs,
    mineReaders: readers ? readMineReaders(readers) : base.mineReaders,
    schedule: config.get('schedule')?.value ?? base.schedule,
    scheduleReturners: (config.get('schedule_returner')?.commaItems() ?? []).map((item) => item.text()),
    startup: readStartup(config),
  }
}

/** A bare number is minutes, as in Salt. */
function readMineIntervalMs(config: Config): number | undefined {
  const entry = config.get('mine_interval')
  if (!entry) return undefined
  const ms = /^\d*\.?\d+$/.test(entry.text()) ? Number(entry.text()) * 60_000 : entry.durationMs()
  if (ms < 100) throw entry.wrong('give minutes, or a duration such as 30s. To stop the updates: mine_enabled: false')
  return ms
}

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
