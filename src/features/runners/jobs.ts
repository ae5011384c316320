// The job history, in Salt's shapes.

import { globToRegExp } from '../../base/glob.ts'
import { limits } from '../../base/limits.ts'
import { flag, listOf, text } from '../../functions/params.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { findJob, storedJobs, targetViews } from '../../jobs/requests/views.ts'
import { OWNER } from '../../protocol/control/caller.ts'
import { fetcher } from '../../protocol/control/large-returns.ts'
import type { TargetView } from '../../protocol/control/views.ts'
import type { Job } from '../../protocol/history.ts'
import { hasReturned, readValue } from '../../protocol/returns.ts'
import type { Plain } from '../../value/value.ts'
import { declare, type RunnerContext } from '../runner.ts'
import { byId, head, jobDetails, startTime } from './job-listing.ts'
import { findCall } from './past-call.ts'

type Services = Pick<
  MasterContext,
  'clock' | 'hub' | 'jobControl' | 'jobStore' | 'membership' | 'presenceTracker' | 'retries' | 'startedMs' | 'tables'
>

async function visibleJob({ master, permissions }: RunnerContext, jid: string): Promise<Job | undefined> {
  return (await permissions.seesJob(jid)) ? (await findJob(master, jid))?.job : undefined
}

async function targetsOf(master: Services, job: Job | undefined): Promise<TargetView[]> {
  const targets: TargetView[] = []
  if (job) for await (const views of targetViews(master, job)) targets.push(...views)
  return targets
}

/** A job's targets with their large returns, up to the size of one result. Later ones say where to find theirs. */
async function wholeTargetsOf({ master, signal }: RunnerContext, job: Job | undefined): Promise<TargetView[]> {
  const whole = fetcher((request) => master.serve(request, signal, OWNER), limits.largeResultMaxBytes)
  const targets: TargetView[] = []
  for (const target of await targetsOf(master, job))
    targets.push({ ...target, value: (await whole(job?.jid ?? '', target)).value })
  return targets
}

export const listJobs = declare({
  name: 'jobs.list_jobs',
  help: 'List the jobs that are kept, or those whose function and target match these globs.',
  params: { search_function: listOf(text()).optional(), search_target: listOf(text()).optional() },
  async run({ search_function, search_target }, { master, permissions }) {
    const matcher = (globs: string[] | undefined) => {
      const patterns = globs?.map(globToRegExp)
      return (texts: string[]) => !patterns || patterns.some((pattern) => texts.some((each) => pattern.test(each)))
    }
    const [matchesFunction, matchesTarget] = [matcher(search_function), matcher(search_target)]
    const jobs: [string, Plain][] = []
    for await (const { job } of storedJobs(master)) {
      const targets = job.target.type === 'list' ? job.target.expression.split(',') : [job.target.expression]
      if (!matchesFunction(job.calls.map(({ fun }) => fun)) || !matchesTarget(targets)) continue
      if (await permissions.seesJob(job.jid)) jobs.push([job.jid, head(job)])
    }
    return new Map(jobs.reverse())
  },
})

export const listJob = declare({
  name: 'jobs.list_job',
  help: 'Show a job, the returns so far, and the outcome of every target.',
  params: { jid: text() },
  async run({ jid }, context) {
    const job = await visibleJob(context, jid)
    if (job) {
      const links = { retryOf: job.retry?.of, retries: await context.master.retries.of(job) }
      return jobDetails({ ...job, ...links }, await wholeTargetsOf(context, job))
    }
    const call = await findCall(context, jid)
    if (!call) return { jid, Error: 'this master has no job with this jid', StartTime: startTime(jid), Result: {} }
    const { id, data, ended } = call
    const Result = new Map(ended ? [[id, { return: data }]] : [])
    const about = { Function: data.get('fun'), Arguments: data.get('fun_args'), Target: id, 'Target-type': 'list' }
    return { jid, ...about, User: data.get('user'), StartTime: startTime(jid), Minions: [id], Result }
  },
})

export const lookupJid = declare({
  name: 'jobs.lookup_jid',
  help: "Give each minion's return. With missing, also name the targets that have none.",
  params: { jid: text(), returned: flag().default(true), missing: flag().default(false) },
  async run({ jid, returned, missing }, context) {
    const job = await visibleJob(context, jid)
    const call = job ? undefined : await findCall(context, jid)
    if (call?.ended) return new Map([[call.id, call.data]])
    const targets = await wholeTargetsOf(context, job)
    const wanted = targets.filter((target) => (hasReturned(target) ? returned : missing))
    return byId(wanted, (target) => (hasReturned(target) ? readValue(target.value) : 'Minion did not return'))
  },
})

export const exitSuccess = declare({
  name: 'jobs.exit_success',
  help: 'Say for each target whether the job succeeded there.',
  params: { jid: text() },
  async run({ jid }, context) {
    return byId(await targetsOf(context.master, await visibleJob(context, jid)), ({ outcome }) => outcome === 'ok')
  },
})

export const active = declare({
  name: 'jobs.active',
  help: 'List the jobs that are running somewhere, with the pid on each minion.',
  params: {},
  async run(_, context) {
    const { master } = context
    const { tables, membership } = master
    const jobs = new Map<string, Plain>()
    for (const jid of (await tables.open.all()).keys()) {
      const job = await visibleJob(context, jid)
      const targets = await targetsOf(master, job)
      const running = targets.filter(({ outcome }) => outcome === 'running')
      if (!job || running.length === 0) continue
      // Only a job's issuer is told the pids.
      const pidOf = (id: string) => master.issuer.dispatchOf(jid)?.pidOf(membership.roster.holder(id)?.key ?? '')
      const Returned = targets.filter(hasReturned).map(({ id }) => id)
      jobs.set(jid, { ...head(job), Running: running.map(({ id }) => new Map([[id, pidOf(id)]])), Returned })
    }
    return jobs
  },
})
