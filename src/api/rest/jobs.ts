// /jobs: Salt's history, and muster's own routes that follow and steer a job.

import { HTTPException } from 'hono/http-exception'
import type { Log } from '../../base/log.ts'
import { byId, jobDetails, outcomesOf } from '../../features/runners/job-listing.ts'
import { hasReturned, readValue } from '../../protocol/returns.ts'
import { isDict, type Plain, toDict, toValue } from '../../value/value.ts'
import { jsonOf, readBody, respond } from '../bodies.ts'
import type { App, Exchange } from '../context.ts'
import { controlOf } from '../context.ts'
import { failureOf } from '../failures.ts'
import { streamed } from '../streamed.ts'
import { ANSWER_KEY_HEADER, withAnswerKey } from './answer-key.ts'
import { callMaster } from './calls.ts'
import { gather } from './gather.ts'
import { readMasterCall, readRetryChoices } from './lowstate.ts'
import { outcomeLines, startRetry, steerJob } from './outcomes.ts'

const keyedControlOf = (c: Exchange) => withAnswerKey(controlOf(c), c.req.header(ANSWER_KEY_HEADER))

async function requireJob(c: Exchange, jid: string): Promise<void> {
  if (!(await c.var.access.seesJob(jid)))
    throw new HTTPException(404, { message: `this master has no such job that ${c.var.access.rights.user} may see.` })
}

/** Rundeck reads every field here as a list, and takes any target in `return` to have finished. */
async function showJob(c: Exchange, jid: string): Promise<Plain> {
  const { access, signal } = c.var
  // Clients poll this route, so it avoids the runner, which would write events and an audit record each time.
  const shown = (await access.seesJob(jid)) ? await gather(access.control, { type: 'job-show', jid }, signal) : null
  if (shown?.job) {
    const { job, targets } = shown
    const returns = byId(targets.filter(hasReturned), ({ value }) => readValue(value))
    return { info: [jobDetails(job, targets)], return: [returns], outcomes: [outcomesOf(targets)] }
  }
  // The jid is a runner's, or unknown.
  const call = readMasterCall(toDict({ fun: 'jobs.list_job', jid }))
  const info = toValue((await callMaster('runner', call, false)(access, signal)).items[0])
  const results = isDict(info) ? info.get('Result') : undefined
  const returns = [...(isDict(results) ? results : [])].map(
    ([id, one]) => [id, isDict(one) ? one.get('return') : one] as const,
  )
  return { info: [info], return: [new Map(returns)] }
}

export function addJobs(app: App, log: Log): void {
  app.get('/jobs', async (c) => {
    const call = readMasterCall(toDict({ fun: 'jobs.list_jobs' }))
    return respond(c, { return: (await callMaster('runner', call, false)(c.var.access, c.var.signal)).items })
  })

  app.get('/jobs/:jid', async (c) => respond(c, await showJob(c, c.req.param('jid'))))

  app.get('/jobs/:jid/outcomes', async (c) => {
    const jid = c.req.param('jid')
    await requireJob(c, jid)
    const control = keyedControlOf(c)
    async function* lines(): AsyncIterable<string> {
      try {
        for await (const some of outcomeLines(control, jid, c.var.signal))
          yield some.map((line) => `${jsonOf(line)}\n`).join('')
      } catch (error) {
        yield `${jsonOf({ ...failureOf(error, c, log) })}\n`
      }
    }
    return streamed(c, 'application/x-ndjson', '\n', lines())
  })

  app.post('/jobs/:jid/retry', async (c) => {
    const { access, signal } = c.var
    const jid = c.req.param('jid')
    await requireJob(c, jid)
    const request = { jid, ...readRetryChoices(await readBody(c)), user: access.rights.user }
    return respond(c, { return: [await startRetry(keyedControlOf(c), request, signal)] }, 202)
  })

  for (const action of ['cancel', 'pause', 'resume'] as const) {
    app.post(`/jobs/:jid/${action}`, async (c) => {
      const { access, signal } = c.var
      const jid = c.req.param('jid')
      await requireJob(c, jid)
      return respond(c, { return: await steerJob(access.control, { jid, action, user: access.rights.user }, signal) })
    })
  }
}
