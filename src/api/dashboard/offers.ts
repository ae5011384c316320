// What a user may do with a job that has run, so that the page offers nothing that would be refused.
import { groupBy } from '../../base/batches.ts'
import { MusterError } from '../../base/errors.ts'
import type { RetryPlan } from '../../features/jobs/protocol.ts'
import { Denied } from '../../protocol/control/caller.ts'
import type { JobView } from '../../protocol/control/views.ts'
import type { Exchange } from '../context.ts'
import { ask } from './asking.ts'
import { jobHead } from './job-head.ts'
import { againOf } from './run-again.ts'
import type { JobHead, Offers, RetryOffer } from './wire.ts'

async function viewOf(c: Exchange, jid: string): Promise<JobView> {
  return (await ask(c, { type: 'job-show', jid }, 'job')).job
}

/** The job's retries that the user may see, oldest first. */
export async function retriesOf(c: Exchange, jid: string): Promise<JobHead[]> {
  const heads: JobHead[] = []
  for (const retry of (await viewOf(c, jid)).retries ?? [])
    if (await c.var.access.seesJob(retry)) heads.push(jobHead(await viewOf(c, retry), 'brief'))
  return heads
}

/** This reads every target of the job and of its retries, so a page asks only when something has changed. */
export async function offersFor(c: Exchange, jid: string): Promise<Offers> {
  const job = await viewOf(c, jid)
  const { rights } = c.var.access
  const mayRun = job.calls.every((call) => rights.givesFunction(call.fun))
  return {
    ...(mayRun && needsRetry(job) ? await retriesOrObstacle(c, jid) : { retries: [], retryObstacle: null }),
    again: mayRun ? await againOf(job, c.var.access) : null,
  }
}

function needsRetry({ state, counts, targetCount }: JobView): boolean {
  return state === 'done' && (counts.ok ?? 0) < targetCount
}

/** A retry may be impossible here, since only a job's issuer holds the secrets in its arguments. */
async function retriesOrObstacle(c: Exchange, jid: string): Promise<Pick<Offers, 'retries' | 'retryObstacle'>> {
  try {
    return { retries: await retryOffers(c, jid), retryObstacle: null }
  } catch (error) {
    if (error instanceof MusterError) return { retries: [], retryObstacle: error.message }
    throw error
  }
}

/** The retries to offer, narrowest first. A wider one is offered only if it adds hosts. */
async function retryOffers(c: Exchange, jid: string): Promise<RetryOffer[]> {
  const offers: RetryOffer[] = []
  for (const again of [false, true]) {
    let plan = await planOf(c, jid, false, again)
    const served = plan?.served.length
    if (plan) offers.push(offerOf(plan, false, again))
    plan = plan?.lost ? await planOf(c, jid, true, again) : null
    if (plan) offers.push(offerOf(plan, true, again))
    if (!served) break
  }
  return offers.filter(({ ids, again, served }) => ids.length > 0 && (!again || served.length > 0))
}

async function planOf(c: Exchange, jid: string, includeLost: boolean, again: boolean): Promise<RetryPlan | null> {
  try {
    return (await ask(c, { type: 'job-retry-plan', jid, includeLost, again }, 'retry-plan')).plan
  } catch (error) {
    if (error instanceof Denied) return null
    throw error
  }
}

function offerOf({ ids, counts, digests, served }: RetryPlan, includeLost: boolean, again: boolean): RetryOffer {
  const chosen = new Set(ids)
  const told = served.filter(({ id }) => !again || chosen.has(id))
  const byRetry = [...groupBy(told, ({ jid }) => jid)].map(([jid, hosts]) => ({ jid, ids: hosts.map(({ id }) => id) }))
  return { includeLost, again, ids, counts, served: byRetry, shown: digests }
}
