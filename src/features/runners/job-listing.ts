// A job as Salt's job cache lists it.
import type { JobView, TargetView } from '../../protocol/control/views.ts'
import type { Job } from '../../protocol/history.ts'
import { formatJid } from '../../protocol/jid.ts'
import { hasReturned, readValue } from '../../protocol/returns.ts'
import type { Plain } from '../../value/value.ts'
import { argumentsOf } from '../events/index.ts'

type Listed = Pick<JobView, 'jid' | 'calls' | 'target' | 'user' | 'submittedAtMs'> & Pick<Job, 'scheduled'>

const MONTHS = 'Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec'.split(' ')

/** The time in a jid, formatted as Salt does. */
export function startTime(jid: string): string {
  const [, year, month, day, hour, minute, second, fraction] =
    /^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d{6})$/.exec(jid) ?? []
  const name = MONTHS[Number(month) - 1]
  return name ? `${year}, ${name} ${day} ${hour}:${minute}:${second}.${fraction}` : ''
}

export function head({ jid, calls, target, user, scheduled, submittedAtMs }: Listed): Record<string, Plain> {
  const single = calls.length === 1 ? calls[0] : undefined
  return {
    Function: single?.fun ?? calls.map(({ fun }) => fun),
    Arguments: single ? argumentsOf(single, true) : calls.map((call) => argumentsOf(call, true)),
    Target: target.type === 'list' ? target.expression.split(',').map((id) => id.trim()) : target.expression,
    'Target-type': target.type,
    User: user,
    // A scheduled run gets its jid only when a master hears of it, so the jid does not say when it started.
    StartTime: startTime(scheduled ? formatJid(submittedAtMs, 0) : jid),
  }
}

export function byId(targets: TargetView[], pick: (target: TargetView) => Plain): Map<string, Plain> {
  return new Map(targets.map((target) => [target.id, pick(target)]))
}

export function outcomesOf(targets: TargetView[]): Map<string, Plain> {
  return byId(targets, ({ outcome, reason }) => ({ outcome, reason }))
}

/** What `jobs.list_job` gives. */
export function jobDetails(
  job: Listed & Pick<JobView, 'retryOf' | 'retries'>,
  targets: TargetView[],
): Record<string, Plain> {
  return {
    jid: job.jid,
    ...head(job),
    ...(job.retryOf && { RetryOf: job.retryOf }),
    ...(job.retries?.length && { Retries: job.retries }),
    Minions: targets.map(({ id }) => id),
    Result: byId(targets.filter(hasReturned), (target) => ({
      return: readValue(target.value),
      retcode: target.retcode,
      success: target.outcome === 'ok',
    })),
    Outcomes: outcomesOf(targets),
  }
}
