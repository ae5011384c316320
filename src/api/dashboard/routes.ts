// What the dashboard's page asks for. These routes are the page's own, and may change with any release.
import * as v from 'valibot'
import { MusterError } from '../../core/errors.ts'
import { foldIds } from '../../core/id-ranges.ts'
import { limits } from '../../core/limits.ts'
import { Jid, Key } from '../../core/names.ts'
import { readValue } from '../../core/returns.ts'
import type { App, Exchange } from '../context.ts'
import { ask, askWithNotices, checked, checkedBody } from './asking.ts'
import { fleetOf, grainsOf, waitingKeys } from './fleet.ts'
import { jobHead } from './job-head.ts'
import { streamJob } from './job-stream.ts'
import { addScript } from './pages.ts'
import { resultOf } from './result.ts'
import { FilledForm, functionHelp, submissionOf, TargetFields, targetOf } from './run-form.ts'
import type { Done, HostJob, Matches, Story } from './wire.ts'

const HOST_JOBS_SHOWN = 15
const JobLimit = v.pipe(v.string(), v.toNumber(), v.integer(), v.minValue(1), v.maxValue(500))

const idOf = (c: Exchange): string => checked(v.string(), c.req.query('id'), 'id')
const userOf = (c: Exchange): string => c.var.access.rights.user

function jidOf(c: Exchange): string {
  const jid = c.req.param('jid')
  if (v.is(Jid, jid)) return jid
  throw new MusterError('usage', 'that is not a job id, which has 20 digits.')
}

export function addDashboard(app: App): void {
  addScript(app)
  addHosts(app)
  addJobs(app)
  addChanges(app)
}

function addHosts(app: App): void {
  app.get('/ui/api/fleet', async (c) => c.json(await fleetOf(c)))
  app.get('/ui/api/keys', async (c) => c.json(waitingKeys((await ask(c, { type: 'key-list' }, 'keys')).keys)))
  app.get('/ui/api/host/story', async (c) =>
    c.json((await ask(c, { type: 'why', id: idOf(c) }, 'story')) satisfies Story),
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
    return c.json({ ids: reply?.ids ?? [], notices } satisfies Matches)
  })
}

function addJobs(app: App): void {
  app.get('/ui/api/functions', async (c) => c.json(await functionHelp()))
  app.get('/ui/api/jobs', async (c) => {
    const { jobs } = await ask(c, { type: 'job-list', limit: checked(JobLimit, c.req.query('limit'), 'limit') }, 'jobs')
    return c.json(jobs.map((job) => jobHead(job, 'brief')))
  })
  app.get('/ui/api/jobs/:jid', (c) => streamJob(c, jidOf(c)))
  app.get('/ui/api/jobs/:jid/result', async (c) => {
    const id = idOf(c)
    for await (const reply of c.var.access.control({ type: 'job-show', jid: jidOf(c) }, c.var.signal)) {
      const target = reply.type === 'targets' && reply.targets.find((each) => each.id === id)
      if (target) return c.json(resultOf(target, limits.dashboardResultMaxChars))
    }
    throw new MusterError('unavailable', `${id} is not a target of this job.`)
  })
}

const Steering = v.object({ action: v.picklist(['cancel', 'pause', 'resume']) })
const Retry = v.object({ includeLost: v.boolean() })
const KeyChange = v.object({ action: v.picklist(['accept', 'reject']), keys: v.array(Key), replacing: v.array(Key) })

function addChanges(app: App): void {
  const detached = { detach: true, stream: false }
  const started = (c: Exchange, { reply, notices }: Awaited<ReturnType<typeof askWithNotices<'job'>>>) => {
    if (!reply) throw new MusterError('unavailable', 'the target matches no host, so nothing was run.')
    return c.json({ jid: reply.job.jid, notices } satisfies Done)
  }
  app.post('/ui/api/jobs', async (c) => {
    const form = await checkedBody(c, FilledForm)
    const submission = submissionOf(form)
    const { ids } = await ask(c, { type: 'preview', target: submission.target }, 'matches')
    if (ids.length !== form.matched) {
      const change = `the target matched ${form.matched} when it was shown, and now matches ${ids.length}`
      throw new MusterError('unavailable', `nothing was run: ${change}. Look at the hosts again.`)
    }
    return started(c, await askWithNotices(c, { type: 'exec', submission, user: userOf(c), ...detached }, 'job'))
  })
  app.post('/ui/api/jobs/:jid/retry', async (c) => {
    const retry = { type: 'job-retry', jid: jidOf(c), ...(await checkedBody(c, Retry)), user: userOf(c) } as const
    return started(c, await askWithNotices(c, { ...retry, ...detached }, 'job'))
  })
  app.post('/ui/api/jobs/:jid/steer', async (c) => {
    const { action } = await checkedBody(c, Steering)
    const { text } = await ask(c, { type: 'job-steer', jid: jidOf(c), action, user: userOf(c) }, 'notice')
    return c.json({ jid: null, notices: [text] } satisfies Done)
  })
  app.post('/ui/api/keys', async (c) => {
    const change = await checkedBody(c, KeyChange)
    const { reply, notices } = await askWithNotices(c, { type: 'key-change', ...change, user: userOf(c) }, 'keys')
    const ids = reply?.keys.map(({ id }) => id) ?? []
    if (ids.length === 0) throw new MusterError('unavailable', notices[0] ?? 'no key was named.')
    const summary = `${change.action === 'accept' ? 'Accepted' : 'Rejected'} ${foldIds(ids).join(', ')}.`
    return c.json({ jid: null, notices: [summary, ...notices] } satisfies Done)
  })
}
