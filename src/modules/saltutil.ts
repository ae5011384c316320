import { globToRegExp } from '../base/glob.ts'
import { typedArguments } from '../functions/bind.ts'
import type { RunningJob } from '../functions/executor.ts'
import { dict, flag, keywords, seconds, text } from '../functions/params.ts'
import { declare, type FunctionContext } from './context.ts'
import { argumentList, askFleet, askRunner, targetParam, targetType, toCall } from './shared/ask-fleet.ts'

export * from './plug-ins/sync.ts'

export const cmd = declare({
  name: 'saltutil.cmd',
  help: "Run a function on other minions, under the master's peer rules.",
  params: {
    tgt: targetParam(),
    fun: text(),
    arg: argumentList,
    timeout: seconds().optional(),
    tgt_type: targetType,
    kwarg: dict().optional(),
  },
  async run(args, context) {
    const answers = await askFleet(args, toCall(args.fun, args.arg, args.kwarg), context)
    return new Map(answers.map(({ id, ret, retcode, jid }) => [id, { ret, retcode, jid }]))
  },
})

// Salt's minion merges what this function yields into one dict, so the two have one shape.
export const cmdIter = declare({ ...cmd, name: 'saltutil.cmd_iter', help: 'The same as saltutil.cmd.' })

export const runner = declare({
  name: 'saltutil.runner',
  help: 'Call a runner on a master, under its peer_run rules.',
  params: { name: text(), arg: argumentList, kwarg: dict().optional(), kwargs: keywords() },
  run: ({ name, arg, kwarg, kwargs }, context) =>
    askRunner(toCall(name, arg, new Map([...(kwarg ?? []), ...kwargs])), context),
})

function otherJobs(context: FunctionContext): RunningJob[] {
  return context.running().filter(({ jid }) => jid !== context.jid)
}

function describe({ jid, calls, user, pid }: RunningJob, { settings }: FunctionContext) {
  const funs = calls.map(({ fun }) => fun)
  const args = calls.map((call) => {
    const [positional, kwargs] = typedArguments(call)
    return [...call.words, ...positional, ...(kwargs.size > 0 ? [new Map([['__kwarg__', true], ...kwargs])] : [])]
  })
  const [fun, arg] = calls.length === 1 ? [funs[0], args[0]] : [funs, args]
  return { pid, fun, arg, tgt: settings.id, jid, ret: '', tgt_type: 'glob', user }
}

export const running = declare({
  name: 'saltutil.running',
  help: 'List the other jobs that are running on this minion.',
  params: {},
  readOnly: true,
  run: (_, context) => otherJobs(context).map((job) => describe(job, context)),
})

export const isRunning = declare({
  name: 'saltutil.is_running',
  help: 'List the running jobs whose function matches a glob.',
  params: { fun: text() },
  run({ fun }, context) {
    const pattern = globToRegExp(fun)
    const jobs = otherJobs(context).filter(({ calls }) => calls.some((call) => pattern.test(call.fun)))
    return jobs.map((job) => describe(job, context))
  },
})

export const findJob = declare({
  name: 'saltutil.find_job',
  help: 'Describe a running job, or return an empty dict.',
  params: { jid: text() },
  readOnly: true,
  run({ jid }, context) {
    const job = otherJobs(context).find((each) => each.jid === jid)
    return job ? describe(job, context) : {}
  },
})

export const killJob = declare({
  name: 'saltutil.kill_job',
  help: 'Cancel a job on this minion, ending its processes. Returns empty text if it is not running.',
  params: { jid: text() },
  run: ({ jid }, { cancel }) => (cancel(jid) ? `Job ${jid} is being cancelled` : ''),
})

export const termJob = declare({ ...killJob, name: 'saltutil.term_job', help: 'The same as saltutil.kill_job.' })

export const killAllJobs = declare({
  name: 'saltutil.kill_all_jobs',
  help: 'Cancel every other job on this minion.',
  params: {},
  run: (_, context) => Promise.all(otherJobs(context).map(({ jid }) => killJob.run({ jid }, context))),
})

export const termAllJobs = declare({
  ...killAllJobs,
  name: 'saltutil.term_all_jobs',
  help: 'The same as saltutil.kill_all_jobs.',
})

export const refreshGrains = declare({
  name: 'saltutil.refresh_grains',
  help: 'Read the grains afresh, and tell the masters of any change.',
  params: { refresh_pillar: flag().default(true) },
  async run(_, { grainSource, fail }) {
    const problems = await grainSource.refresh()
    if (problems.length > 0) fail(problems.join('; '))
    return true
  },
})
