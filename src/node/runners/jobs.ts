// The job history, in Salt's shapes.

import type { TargetView } from '../../core/control.ts'
import { globToRegExp } from '../../core/glob.ts'
import type { Job } from '../../core/history.ts'
import { flag, listOf, text } from '../../core/params.ts'
import { hasReturned, readValue } from '../../core/returns.ts'
import type { Plain } from '../../core/value.ts'
import { argumentsOf } from '../../events/job-events.ts'
import { findJob, storedJobs, targetViews } from '../control/views.ts'
import type { Master } from '../master/master.ts'
import { declare, type RunnerContext } from './context.ts'

const MONTHS = 'Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec'.split(' ')

/** As Salt reads the time out of a jid. */
function startTime(jid: string): string {
  const [, year, month, day, hour, minute, second, fraction] =
    /^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d{6})$/.exec(jid) ?? []
  const name = MONTHS[Number(month) - 1]
  return name ? `${year}, ${name} ${day} ${hour}:${minute}:${second}.${fraction}` : ''
}

function head({ jid, calls, target, user }: Job): Record<string, Plain> {
  const single = calls.length === 1 ? calls[0] : undefined
  return {
    Function: single?.fun ?? calls.map(({ fun }) => fun),
    Arguments: single ? argumentsOf(single, true) : calls.map((call) => argumentsOf(call, true)),
    Target: target.type === 'list' ? target.expression.split(',').map((id) => id.trim()) : target.expression,
    'Target-type': target.type,
    User: user,
    StartTime: startTime(jid),
  }
}

async function visibleJob({ master, guard }: RunnerContext, jid: string): Promise<Job | undefined> {
  return guard && !(await guard.seesJob(jid)) ? undefined : (await findJob(master, jid))?.job
}

async function targetsOf(master: Master, job: Job | undefined): Promise<TargetView[]> {
  const targets: TargetView[] = []
  if (job) for await (const views of targetViews(master, job)) targets.push(...views)
  return targets
}

function byId(targets: TargetView[], pick: (target: TargetView) => Plain): Map<string, Plain> {
  return new Map(targets.map((target) => [target.id, pick(target)]))
}

export const listJobs = declare({
  name: 'jobs.list_jobs',
  help: 'List the jobs that are kept, or those whose function and target match these globs.',
  params: { search_function: listOf(text()).optional(), search_target: listOf(text()).optional() },
  async run({ search_function, search_target }, { master, guard }) {
    const matcher = (globs: string[] | undefined) => {
      const patterns = globs?.map(globToRegExp)
      return (texts: string[]) => !patterns || patterns.some((pattern) => texts.some((each) => pattern.test(each)))
    }
    const [matchesFunction, matchesTarget] = [matcher(search_function), matcher(search_target)]
    const jobs: [string, Plain][] = []
    for await (const { job } of storedJobs(master)) {
      const targets = job.target.type === 'list' ? job.target.expression.split(',') : [job.target.expression]
      if (!matchesFunction(job.calls.map(({ fun }) => fun)) || !matchesTarget(targets)) continue
      if (!guard || (await guard.seesJob(job.jid))) jobs.push([job.jid, head(job)])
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
    if (!job) return { jid, Error: 'this master has no job with this jid', StartTime: startTime(jid), Result: {} }
    const targets = await targetsOf(context.master, job)
    return {
      jid,
      ...head(job),
      Minions: targets.map(({ id }) => id),
      Result: byId(targets.filter(hasReturned), (target) => ({
        return: readValue(target.value),
        retcode: target.retcode,
        success: target.outcome === 'ok',
      })),
      Outcomes: byId(targets, ({ outcome, reason }) => ({ outcome, reason })),
    }
  },
})

export const lookupJid = declare({
  name: 'jobs.lookup_jid',
  help: "Give each minion's return. With missing, also name the targets that have none.",
  params: { jid: text(), returned: flag().default(true), missing: flag().default(false) },
  async run({ jid, returned, missing }, context) {
    const targets = await targetsOf(context.master, await visibleJob(context, jid))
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
    const { tables, membership } = master.host
    const jobs = new Map<string, Plain>()
    for (const jid of (await tables.open.all()).keys()) {
      const job = await visibleJob(context, jid)
      const targets = await targetsOf(master, job)
      const running = targets.filter(({ outcome }) => outcome === 'running')
      if (!job || running.length === 0) continue
      // Only a job's issuer hears the pids.
      const pidOf = (id: string) => master.issuer.dispatchOf(jid)?.pidOf(membership.roster.holder(id)?.key ?? '')
      const Returned = targets.filter(hasReturned).map(({ id }) => id)
      jobs.set(jid, { ...head(job), Running: running.map(({ id }) => new Map([[id, pidOf(id)]])), Returned })
    }
    return jobs
  },
})
