import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { anything, dict, flag, integer, listOf, number, type Param, text } from '../../functions/params.ts'
import { typedCall } from '../../protocol/calls.ts'
import type { Call } from '../../protocol/job.ts'
import { repr, str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'
import { type Calendar, readCron, readOnce, readWhen } from './calendar.ts'
import { readWindow, WINDOW_KEYS, type Window } from './schedule-window.ts'

export type Timing = { type: 'interval'; everyMs: number } | { type: 'calendar'; next: Calendar } | { type: 'never' }

export interface ScheduledJob {
  name: string
  call: Call
  timing: Timing
  /** A run that comes due outside this window is skipped. */
  window: Window
  splayMs: [least: number, most: number]
  /** Equal for two jobs whose timing and splay are the same. */
  timingKey: string
  maxRunning: number
  runOnStart: boolean
  enabled: boolean
  returnJob: boolean
  returners: string[]
}

const UNITS_MS = { seconds: 1000, minutes: 60_000, hours: 3_600_000, days: 86_400_000 }
const CALENDARS = { cron: readCron, when: readWhen, once: readOnce }
const TIMING_KEYS = [...Object.keys(UNITS_MS), ...Object.keys(CALENDARS), 'splay']
const KEYS = new Set([
  ...TIMING_KEYS,
  ...WINDOW_KEYS,
  ...'function func fun args job_args kwargs job_kwargs maxrunning run_on_start enabled'.split(' '),
  ...'return_job returner name jid_include metadata'.split(' '),
])
/** Salt's options that muster lacks. They are refused, since ignoring one would change what the job does. */
const UNSUPPORTED = new Set([
  ...'skip_function run_after_skip_range skip_explicit run_explicit'.split(' '),
  ...'once_fmt return_config return_kwargs dry_run offline'.split(' '),
])
const INTERVAL_MIN_MS = 100
const NAME_MAX_CHARS = 200

const wrong = (problem: string) => new MusterError('usage', problem)

/** The first of these keys that is set. Its value stays out of the error, since it may be a secret. */
function option<T>(item: Dict, param: Param<T>, ...keys: string[]): T | undefined {
  const key = keys.find((each) => (item.get(each) ?? null) !== null)
  if (key === undefined) return undefined
  const read = param.read(item.get(key))
  if (!read) throw wrong(`${key} must be ${param.expects}`)
  return read.value
}

/** Throws a usage error that names the option at fault. */
export async function readScheduledJob(name: string, item: Dict): Promise<ScheduledJob> {
  if (name === '' || name.length > NAME_MAX_CHARS) throw wrong(`a name has 1 to ${NAME_MAX_CHARS} characters`)
  for (const [key, value] of item) {
    if (UNSUPPORTED.has(str(key))) {
      if (isTruthy(value)) throw wrong(`muster does not support the option ${repr(key)}`)
    } else if (!KEYS.has(str(key))) throw wrong(`there is no option ${repr(key)}. The function's own go under kwargs`)
  }
  const maxRunning = option(item, integer(), 'maxrunning') ?? 1
  if (maxRunning < 1 || maxRunning > limits.concurrentJobs)
    throw wrong(`maxrunning must be from 1 to ${limits.concurrentJobs}`)
  return {
    name,
    call: readCall(item),
    timing: await readTiming(item),
    window: readWindow(item),
    splayMs: readSplayMs(item),
    timingKey: repr(TIMING_KEYS.map((key) => item.get(key) ?? null)),
    maxRunning,
    runOnStart: option(item, flag(), 'run_on_start') ?? false,
    enabled: option(item, flag(), 'enabled') ?? true,
    returnJob: option(item, flag(), 'return_job') ?? true,
    returners: option(item, listOf(text()), 'returner') ?? [],
  }
}

function readCall(item: Dict): Call {
  const fun = option(item, text(), 'function', 'func', 'fun')
  if (!fun || fun.length > NAME_MAX_CHARS) throw wrong('it needs a function, such as function: state.apply')
  const args = option<Value>(item, anything(), 'args', 'job_args') ?? []
  if (!Array.isArray(args)) throw wrong('args must be a list')
  const call = typedCall(fun, args, option(item, dict(), 'kwargs', 'job_kwargs'))
  if (call.typed.length > limits.argumentsMaxBytes)
    throw wrong(`its arguments are larger than ${limits.argumentsMaxBytes / 1024} KiB`)
  return call
}

async function readTiming(item: Dict): Promise<Timing> {
  const isSet = ([key]: [string, unknown]): boolean => (item.get(key) ?? null) !== null
  const [units, calendars] = [Object.entries(UNITS_MS).filter(isSet), Object.entries(CALENDARS).filter(isSet)]
  const kinds = [...units.slice(0, 1), ...calendars].map(([key]) => key)
  if (kinds.length > 1) throw wrong(`${kinds.join(' and ')} cannot be used together`)
  for (const [key, read] of calendars) return { type: 'calendar', next: await read(item.get(key) ?? null) }
  if (units.length === 0) return { type: 'never' }
  const everyMs = units.reduce((sum, [key, unitMs]) => sum + (option(item, number(), key) ?? 0) * unitMs, 0)
  if (everyMs < INTERVAL_MIN_MS) throw wrong(`its interval must be at least ${INTERVAL_MIN_MS / 1000} seconds`)
  return { type: 'interval', everyMs }
}

function readSplayMs(item: Dict): ScheduledJob['splayMs'] {
  const splay = item.get('splay')
  if (!isTruthy(splay)) return [0, 0]
  const [least = 0, most = -1] = isDict(splay)
    ? [option(splay, number(), 'start'), option(splay, number(), 'end')]
    : [0, option(item, number(), 'splay')]
  if (least < 0 || most < least) throw wrong('splay must be seconds, or a start and a later end')
  return [least * 1000, most * 1000]
}
