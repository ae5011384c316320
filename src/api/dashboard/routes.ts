// What the dashboard's page asks for. These routes are the page's own, and may change with any release.

import * as v from 'valibot'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Backend } from '../../features/access/backend.ts'
import { JobQuery } from '../../features/jobs/protocol.ts'
import { wallMsOf } from '../../protocol/jid.ts'
import { Count } from '../../protocol/names.ts'
import { readValue } from '../../protocol/returns.ts'
import type { App, Exchange } from '../context.ts'
import { controlOf } from '../context.ts'
import { ask, askWithNotices, checked, checkedBody, jidOf } from './asking.ts'
import { addChanges } from './changes.ts'
import { fleetOf, grainsOf, waitingKeys } from './fleet.ts'
import { verdictOn } from './form-check.ts'
import { jobHead } from './job-head.ts'
import { streamJob } from './job-stream.ts'
import { offersFor, retriesOf } from './offers.ts'
import { addScript } from './pages.ts'
import { resultOf } from './result.ts'
import { FilledForm, functionHelp, TargetFields, targetOf } from './run-form.ts'
import type { Diagnosis, FoundJobs, HostJob, Matches } from './wire.ts'

const HOST_JOBS_SHOWN = 15
const Search = v.object({
  ...JobQuery.entries,
  limit: v.pipe(Count, v.minValue(1), v.maxValue(limits.jobsSearchedAtOnce)),
})
const Check = v.object({ ...FilledForm.entries, hostCount: Count })

const idOf = (c: Exchange): string => checked(v.string(), c.req.query('id'), 'id')

export function addDashboard(app: App, backend: Pick<Backend, 'settings' | 'clock'>): void {
  addScript(app)
  addHosts(app)
  addJobs(app, backend)
  addChanges(app)
}

function addHosts(app: App): void {
  app.get('/ui/api/fleet', async (c) => c.json(await fleetOf(c)))
  app.get('/ui/api/keys', async (c) =>
    c.json(waitingKeys((await ask(c, { type: 'key-list' }, 'keys')).keys, c.var.access)),
  )
  app.get('/ui/api/host/story', async (c) =>
    c.json((await ask(c, { type: 'why', id: idOf(c) }, 'story')) satisfies Diagnosis),
  )
  app.get('/ui/api/host/grains', async (c) => {
    const { value } = await ask(c, { type: 'hosts', query: { type: 'grains', id: idOf(c) } }, 'value')
    return c.json(grainsOf(readValue(value)))
  })
  app.get('/ui/api/host/jobs', async (c) => {
    const query = { type: 'jobs', id: idOf(c), limit: HOST_JOBS_SHOWN } as const
    const { jobs } = await ask(c, { type: 'hosts', query }, 'host-jobs')
    return c.json(jobs.map((each): HostJob => ({ ...each, job: jobHead(each.job, 'brief') })))
  })
  // A POST, since a list of ids may be longer than a URL can be.
  app.post('/ui/api/matches', async (c) => {
    const target = targetOf(await checkedBody(c, TargetFields))
    const { reply, notices } = await askWithNotices(c, { type: 'preview', target }, 'matches')
    return c.json({ ids: reply?.ids ?? [], digest: reply?.digest ?? '', notices } satisfies Matches)
  })
}

function addJobs(app: App, { settings, clock }: Pick<Backend, 'settings' | 'clock'>): void {
  app.get('/ui/api/functions', async (c) =>
    c.json((await functionHelp(c.var.access.functions)).filter(({ name }) => c.var.access.rights.givesFunction(name))),
  )
  app.post('/ui/api/check', async (c) => {
    const { hostCount, ...form } = await checkedBody(c, Check)
    return c.json(await verdictOn(c, form, hostCount, settings))
  })
  app.post('/ui/api/search', async (c) => {
    const { limit, ...query } = await checkedBody(c, Search)
    const nowMs = clock.wall()
    const { jobs, end } = await ask(c, { type: 'job-list', limit, query }, 'jobs')
    return c.json({
      jobs: jobs.map((job) => jobHead(job, 'brief')),
      undecided: end?.undecided ?? [],
      next: end?.next ? { before: end.next, atMs: wallMsOf(end.next) } : null,
      nowMs,
    } satisfies FoundJobs)
  })
  app.get('/ui/api/jobs/:jid/retries', async (c) => c.json(await retriesOf(c, jidOf(c))))
  app.get('/ui/api/jobs/:jid/offers', async (c) => c.json(await offersFor(c, jidOf(c))))
  app.get('/ui/api/jobs/:jid', (c) => streamJob(c, jidOf(c)))
  app.get('/ui/api/jobs/:jid/result', async (c) => {
    const id = idOf(c)
    for await (const reply of controlOf(c)({ type: 'job-show', jid: jidOf(c) }, c.var.signal)) {
      const target = reply.type === 'targets' && reply.targets.find((each) => each.id === id)
      if (target) return c.json(resultOf(target, limits.dashboardResultMaxChars))
    }
    throw new MusterError('unavailable', `${id} is not a target of this job.`)
  })
}
