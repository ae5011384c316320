// Runs a job's calls on this host.

import { messageOf } from '../base/errors.ts'
import type { Log } from '../base/log.ts'
import type { Settings } from '../config/settings.ts'
import { bindCall, bindValues } from '../functions/bind.ts'
import type { Arguments, Params } from '../functions/declare.ts'
import type { Execution, Executor, JobContext } from '../functions/executor.ts'
import type { Parts } from '../functions/parts.ts'
import { type ModuleTable, Registry } from '../functions/registry.ts'
import type { Call } from '../protocol/job.ts'
import { JobSecrets } from '../secrets/job-secrets.ts'
import { isTruthy } from '../value/truth.ts'
import { type Dict, isDict, type Plain, toDict, toValue } from '../value/value.ts'
import { guardJob, notePillar } from './blackout.ts'
import type { FunctionContext, Keywords, MinionFunction } from './context.ts'
import { GrainSource } from './grains/source.ts'
import { plugInModules } from './plug-ins/files.ts'

export function createExecutor(
  settings: Settings,
  log: Log,
  tables: ModuleTable<FunctionContext>[],
  library: Parts,
): Executor {
  const functions = new Registry(tables, plugInModules(settings))
  const grainSource = new GrainSource(settings, log)
  const shared = { log, functions, library, grainSource, grains: () => grainSource.current() }
  /** A job keeps the settings that it began with, also if the config is reloaded. */
  function begin(job: JobContext) {
    const secrets = new JobSecrets(job, settings)
    return { ...job, ...secrets.exits(), ...shared, secrets, settings: { ...settings }, config: settings.raw }
  }
  type Job = ReturnType<typeof begin>

  async function invoke(fun: string, bind: (found: MinionFunction) => Arguments<Params>, job: Job) {
    const declaration = await functions.find(fun)
    const args = bind(declaration)
    job.signal.throwIfAborted()
    const status: Omit<Execution, 'value'> = { retcode: 0, failure: null }
    const nested = (name: string, list: Plain[] = [], kwargs: Keywords = {}) =>
      invoke(name, (found) => bindValues(found, list.map(toValue), toDict(kwargs)), { ...job, spool: undefined })
    const context: FunctionContext = {
      ...job,
      call: async (...call) => (await nested(...call)).value,
      attempt: (...call) => nested(...call).catch((error) => thrown(error, job)),
      fail(reason, retcode = 1) {
        if (status.failure === null) Object.assign(status, { retcode, failure: reason })
      },
    }
    const value = toValue(await declaration.run(args, context))
    // Salt's rule: a dict whose `result` or `success` is false marks a failure. A bare False does not.
    const denial = isDict(value) && ['result', 'success'].find((key) => value.has(key) && !isTruthy(value.get(key)))
    if (denial) context.fail(`its return has a false '${denial}'`)
    return { value, ...status }
  }

  async function executeOne(call: Call, job: Job): Promise<Execution> {
    const execution = await attempt(call, job)
    return job.secrets.end(call, execution).catch((error) => {
      const failure = `the job ran, but the secrets in its result cannot be masked: ${messageOf(error)}`
      return { value: `ERROR: ${failure}`, retcode: 1, failure }
    })
  }

  async function attempt(call: Call, job: Job): Promise<Execution> {
    try {
      job.secrets.begin(call)
      if (job.jid !== null && !job.processTracker?.handoff?.isInherited) await guardJob(call.fun, job)
      return await invoke(call.fun, (found) => bindCall(found, call), job)
    } catch (error) {
      return thrown(error, job)
    }
  }

  return {
    async execute(calls, context) {
      const job = begin(context)
      if (calls.length === 1 && calls[0]) return executeOne(calls[0], job)
      const value: Dict = new Map()
      const whole: { value: Dict; secrets: string[] } = { value: new Map(), secrets: [] }
      let status: Omit<Execution, 'value'> = { retcode: 0, failure: null }
      let isTooLarge = false
      for (const call of calls) {
        const { value: returned, retcode, failure, whole: part } = await executeOne(call, job)
        const key = freeKey(value, call.fun)
        value.set(key, returned)
        whole.value.set(key, part ? part.value : returned)
        whole.secrets = whole.secrets.concat(part?.secrets ?? [])
        isTooLarge ||= part === null
        if (failure !== null && status.failure === null) status = { retcode, failure: `${call.fun}: ${failure}` }
      }
      if (isTooLarge) return { value, ...status, whole: null }
      return { value, ...status, ...(whole.secrets.length > 0 && { whole }) }
    },
    // A function whose module has not loaded yet counts as having side effects, which is the safe assumption.
    isReadOnly: (calls) => calls.every(({ fun }) => functions.peek(fun)?.readOnly === true),
    grains: (site) => grainSource.forSite(site),
    pillarSeen: (pillar) => notePillar(pillar, { ...shared, settings }),
    onGrainsChange: (listener) => grainSource.onChange(listener),
  }
}

/** A function that is called twice keeps both returns, where Salt drops the first. */
function freeKey(returns: Dict, fun: string): string {
  let key = fun
  for (let count = 2; returns.has(key); count++) key = `${fun}#${count}`
  return key
}

function thrown(error: unknown, { signal }: JobContext): Execution {
  const stopped = signal.aborted && (error === signal.reason || (error instanceof Error && error.name === 'AbortError'))
  const message = stopped ? 'it was stopped before it finished' : messageOf(error)
  return { value: `ERROR: ${message}`, retcode: 1, failure: message.split('\n', 1)[0] || 'it failed' }
}
