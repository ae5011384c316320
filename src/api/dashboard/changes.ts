// The routes that change something. Each request says what its dialog showed, which the master checks again.

import * as v from 'valibot'
import { MusterError } from '../../base/errors.ts'
import { foldIds } from '../../base/id-ranges.ts'
import type { Request } from '../../features/control.ts'
import { ShownKey } from '../../features/enrolment/keys.ts'
import { Count, Key } from '../../protocol/names.ts'
import type { App, Exchange } from '../context.ts'
import { ask, askWithNotices, checkedBody, jidOf } from './asking.ts'
import { FilledForm, submissionOf } from './run-form.ts'
import type { Done } from './wire.ts'

const Run = v.object({ ...FilledForm.entries, shownHosts: v.string() })
const Steer = v.object({ action: v.picklist(['cancel', 'pause', 'resume']), shownSteers: Count })
const Retry = v.object({
  includeLost: v.boolean(),
  again: v.boolean(),
  shown: v.object({ hosts: v.string(), outcomes: v.string() }),
})
const KeyChange = v.object({ action: v.picklist(['accept', 'reject']), keys: v.array(Key), shown: v.array(ShownKey) })

const DETACHED = { detach: true, stream: false }

const userOf = (c: Exchange): string => c.var.access.rights.user

async function submit(c: Exchange, request: Request): Promise<Response> {
  const { reply, notices } = await askWithNotices(c, request, 'job')
  if (!reply) throw new MusterError('unavailable', 'the target matches no host, so nothing was run.')
  return c.json({ jid: reply.job.jid, notices } satisfies Done)
}

export function addChanges(app: App): void {
  app.post('/ui/api/jobs', async (c) => {
    const { shownHosts, ...form } = await checkedBody(c, Run)
    return submit(c, { type: 'exec', submission: submissionOf(form), shownHosts, user: userOf(c), ...DETACHED })
  })
  app.post('/ui/api/jobs/:jid/retry', async (c) =>
    submit(c, { type: 'job-retry', jid: jidOf(c), ...(await checkedBody(c, Retry)), user: userOf(c), ...DETACHED }),
  )
  app.post('/ui/api/jobs/:jid/steer', async (c) => {
    const steering = await checkedBody(c, Steer)
    const { text } = await ask(c, { type: 'job-steer', jid: jidOf(c), ...steering, user: userOf(c) }, 'notice')
    return c.json({ jid: null, notices: [text] } satisfies Done)
  })
  app.post('/ui/api/keys', async (c) => {
    const change = await checkedBody(c, KeyChange)
    const isReplaced = ({ state }: { state: string }) => change.action === 'accept' && state === 'accepted'
    const replacing = change.shown.filter(isReplaced).map(({ key }) => key)
    const request = { type: 'key-change', ...change, replacing, user: userOf(c) } as const
    const { reply, notices } = await askWithNotices(c, request, 'keys')
    const ids = reply?.keys.map(({ id }) => id) ?? []
    if (ids.length === 0) throw new MusterError('unavailable', notices[0] ?? 'no key was named.')
    const summary = `${change.action === 'accept' ? 'Accepted' : 'Rejected'} ${foldIds(ids).join(', ')}.`
    return c.json({ jid: null, notices: [summary, ...notices] } satisfies Done)
  })
}
