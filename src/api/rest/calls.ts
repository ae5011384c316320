// Salt's clients: what POST /, /run and /minions do with each call in a body.

import { MusterError } from '../../base/errors.ts'
import type { Access } from '../../features/access/access.ts'
import { outcomesOf } from '../../features/runners/job-listing.ts'
import { flag, text } from '../../functions/params.ts'
import type { TargetView } from '../../protocol/control/views.ts'
import type { Call, Submission } from '../../protocol/job.ts'
import { hasReturned, readValue } from '../../protocol/returns.ts'
import type { Dict, Plain } from '../../value/value.ts'
import { withAnswerKey } from './answer-key.ts'
import { gather } from './gather.ts'
import { field, readMasterCall, readSubmission } from './lowstate.ts'
import { startJob } from './outcomes.ts'

export const CLIENTS = [
  'local',
  'local_async',
  'local_batch',
  'local_subset',
  'runner',
  'runner_async',
  'wheel',
  'wheel_async',
]

export interface Answer {
  /** What the call adds to `return`: one item, or with `local_batch` one for each target. */
  items: Plain[]
  jid: string | null
  /** Only for a job that the call waited for. */
  outcomes?: Plain
}

/** A parsed call. Parsing is a step of its own, so that all mistakes in a body are found before any of it runs. */
export type Prepared = (access: Access, signal: AbortSignal, answerKey?: string) => Promise<Answer>

export function prepare(low: Dict, client = field(low, 'client', text())): Prepared {
  const full = field(low, 'full_return', flag()) ?? false
  switch (client) {
    case 'local':
      return waitFor(readSubmission(low), full, (returns) => [new Map(returns)])
    case 'local_subset':
      return waitFor(readSubmission(new Map([['subset', low.get('sub') ?? 3n], ...low])), full, (returns) => [
        new Map(returns),
      ])
    case 'local_batch': {
      const submission = readSubmission(new Map([...low, ['batch', low.get('batch') ?? '10%']]))
      return waitFor(submission, full, (returns) => returns.map((one) => new Map([one])))
    }
    case 'local_async':
      return submit(readSubmission(low))
    case 'runner':
    case 'wheel':
      return callMaster(client, readMasterCall(low), full)
    case 'runner_async':
      return startOnMaster('runner', readMasterCall(low))
    case 'wheel_async':
      return startOnMaster('wheel', readMasterCall(low))
    default:
      throw new MusterError('usage', `client must be one of ${CLIENTS.join(', ')}.`)
  }
}

/** As in Salt, a target with no return is false: text in its place would pass for a true `test.ping`. */
function returnOf(target: TargetView, jid: string | null, full: boolean): Plain {
  const { outcome, reason, retcode, value } = target
  const ret = hasReturned(target) ? readValue(value) : false
  return full ? { ret, retcode: outcome === 'ok' ? 0 : retcode || 1, jid, outcome, reason } : ret
}

function waitFor(submission: Submission, full: boolean, shape: (returns: [string, Plain][]) => Plain[]): Prepared {
  return async ({ control, rights: { user } }, signal) => {
    const { job, targets } = await gather(
      control,
      { type: 'exec', submission, user, detach: false, stream: false },
      signal,
    )
    const jid = job?.jid ?? null
    const items = shape(targets.map((target) => [target.id, returnOf(target, jid, full)]))
    return { items, jid, outcomes: outcomesOf(targets) }
  }
}

function submit(submission: Submission): Prepared {
  return async ({ control, rights }, signal, answerKey) => {
    const started = await startJob(withAnswerKey(control, answerKey), submission, rights.user, signal)
    // Rundeck parses its own printout of this item, which an extra field could break.
    return { items: [started ?? {}], jid: started?.jid ?? null }
  }
}

export function callMaster(client: 'runner' | 'wheel', call: Call, full: boolean): Prepared {
  return async (access, signal) => {
    const { jid, tag, result } = await access.start(client, call, signal)
    const { value, error, data } = await result
    if (client === 'wheel') return { items: [{ tag, data }], jid }
    if (error !== undefined && !full) throw error
    return { items: [full ? data : value], jid }
  }
}

function startOnMaster(client: 'runner' | 'wheel', call: Call): Prepared {
  return async (access) => {
    const { jid, tag } = await access.start(client, call, null)
    return { items: [{ tag, jid }], jid }
  }
}
