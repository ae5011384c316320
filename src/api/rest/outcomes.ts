// A job through a `Control`, in the forms that the REST routes and the typed client share.

import { MusterError } from '../../base/errors.ts'
import type { Control, Request, RequestOf } from '../../features/control.ts'
import { withLargeReturns } from '../../protocol/control/large-returns.ts'
import type { Submission } from '../../protocol/job.ts'
import { type JobLinks, outcomeLine } from '../../protocol/returns.ts'
import type { Plain } from '../../value/value.ts'

export type Started = { jid: string; minions: string[] }

/** Submits a job, and does not wait for it. Null if nothing matched. */
export function startJob(
  control: Control,
  submission: Submission,
  user: string,
  signal: AbortSignal,
): Promise<Started | null> {
  return start(control, { type: 'exec', submission, user, detach: true, stream: false }, signal)
}

/** Retries a job, and does not wait for it. Throws if no target needs it. */
export async function startRetry(
  control: Control,
  request: Pick<RequestOf<'job-retry'>, 'jid' | 'includeLost' | 'again' | 'user'>,
  signal: AbortSignal,
): Promise<Started> {
  const started = await start(control, { type: 'job-retry', ...request, detach: true, stream: false }, signal)
  if (!started) throw new MusterError('unavailable', `job ${request.jid} has no target to retry`)
  return started
}

async function start(control: Control, request: Request, signal: AbortSignal): Promise<Started | null> {
  let jid: string | undefined
  for await (const reply of control(request, signal)) if (reply.type === 'job') jid = reply.job.jid
  if (jid === undefined) return null
  const minions: string[] = []
  for await (const reply of control({ type: 'job-show', jid }, signal))
    if (reply.type === 'targets') for (const { id } of reply.targets) minions.push(id)
  return { jid, minions }
}

/** Each target as it stands, and then each change, in the form of `--out=jsonl`. */
export async function* outcomeLines(control: Control, jid: string, signal: AbortSignal): AsyncIterable<Plain[]> {
  const ask = (request: Request) => control(request, signal)
  let job: JobLinks = { jid }
  for await (const reply of withLargeReturns(ask, ask({ type: 'job-watch', jid, stream: false }))) {
    if (reply.type === 'job') job = reply.job
    if (reply.type === 'targets') yield reply.targets.map((target) => outcomeLine(job, target))
  }
}

/** Resolves to the master's notice of what it did. */
export async function steerJob(
  control: Control,
  request: Omit<RequestOf<'job-steer'>, 'type'>,
  signal: AbortSignal,
): Promise<string> {
  const notices: string[] = []
  for await (const reply of control({ type: 'job-steer', ...request }, signal))
    if (reply.type === 'notice') notices.push(reply.text)
  return notices.join(' ')
}
