// What a master does for each request, and which of those a minion may make.

import { MusterError } from '../base/errors.ts'
import type { Guard } from '../config/access-settings.ts'
import { UserDirectory } from '../features/access/master.ts'
import { changeKeys } from '../features/enrolment/key-changes.ts'
import { Registrar } from '../features/enrolment/registrar.ts'
import { listTokens, makeToken, nameOfToken, revokeToken } from '../features/enrolment/tokens.ts'
import { Events } from '../features/events/bus.ts'
import { showEvents } from '../features/events/show.ts'
import { Mine } from '../features/mine/master.ts'
import { diagnose } from '../features/status/diagnosis.ts'
import { answerHosts } from '../features/status/hosts.ts'
import type { MasterContext } from '../jobs/master/context.ts'
import { rulesFor } from '../jobs/master/peer-rules.ts'
import { exec, listJobs, preview, showJob, steerJob, watchJob } from '../jobs/requests/jobs.ts'
import { previewRetry, retryJob } from '../jobs/requests/retry.ts'
import type { Caller } from '../protocol/control/caller.ts'
import type { Reply, Request, RequestOf } from '../protocol/control/control.ts'
import type { Grant } from '../protocol/records.ts'

/** What a master answers. The rest a host answers by itself, whatever its roles. */
type MasterRequest = Exclude<Request, { type: 'status' | 'call' }>

/** With no guard, this is for the owner of the control socket, who may do anything. */
export async function* serveMaster(
  master: MasterContext,
  request: MasterRequest,
  signal: AbortSignal,
  guard?: Guard,
): AsyncIterable<Reply> {
  const { membership, bulk } = master
  const registrar = master.parts.get(Registrar)
  switch (request.type) {
    case 'exec':
      return yield* exec(master, request, null, signal, guard)
    case 'preview':
      return yield* preview(master, request, signal, guard)
    case 'job-list':
      if (!request.query) return yield* listJobs(master, request, guard)
      return yield await (await import('../jobs/requests/job-search.ts')).searchJobs(
        master,
        request.query,
        request.limit,
        guard,
      )
    case 'job-show':
      return yield* showJob(master, request)
    case 'job-watch':
      return yield* watchJob(master, request, signal)
    case 'job-steer':
      return yield* steerJob(master, request, null)
    case 'job-retry':
      return yield* retryJob(master, request, signal, guard)
    case 'job-retry-plan':
      return yield* previewRetry(master, request, guard)
    case 'key-list':
      return yield { type: 'keys', keys: registrar.keys() }
    case 'key-change':
      return yield* changeKeys(registrar, request, guard)
    case 'token-make': {
      const token = makeToken(master, master.membership.authority(), request)
      const { user = 'unknown', roles } = request
      master.hooks.audit({ user, action: 'token.make', target: nameOfToken(master, token), detail: roles.join() })
      await registrar.stored()
      return yield { type: 'token', token }
    }
    case 'token-list':
      return yield { type: 'tokens', tokens: listTokens(master, master.membership.authority()) }
    case 'token-revoke': {
      const name = revokeToken(master, master.membership.authority(), request.token)
      master.hooks.audit({ user: request.user ?? 'unknown', action: 'token.revoke', target: name })
      await registrar.stored()
      return yield { type: 'notice', text: `token ${name} is revoked. The hosts that it enrolled keep their keys.` }
    }
    case 'users':
      return yield await (await master.parts.get(UserDirectory).users()).admin.serve(request.request, request.user)
    case 'hosts':
      return yield await answerHosts(master, request.query, guard)
    case 'audit':
      return yield* (await import('../features/audit/search.ts')).searchAudit(master, request.query, signal)
    case 'backup':
      master.hooks.audit({ user: request.user, action: 'backup' })
      for await (const part of (await import('../features/backup/take.ts')).takeBackup(master))
        yield { type: 'backup', part }
      return
    case 'events':
      return yield* showEvents(master, request, signal)
    case 'event-send':
      throw new MusterError('usage', 'only a minion has an outbox of events')
    case 'why':
      return yield await diagnose(master, request.id ?? membership.idOf(membership.key), guard)
    case 'files':
      return yield* bulk?.serve(request.query, null, signal) ?? []
    case 'mine-get':
      return yield* master.parts.get(Mine).serve(request)
    case 'pillar':
      return yield await pillarFor(master, membership.self, request, signal)
    case 'run':
      return yield* (await import('../features/runners/run.ts')).run(master, request, signal, null, guard)
  }
}

export async function* serveMinion(
  master: MasterContext,
  request: Request,
  caller: Caller,
  signal: AbortSignal,
): AsyncIterable<Reply> {
  const { settings, membership, bulk, parts } = master
  if (request.type === 'files' && bulk) return yield* bulk.serve(request.query, caller, signal)
  if (request.type === 'exec') return yield* exec(master, request, caller, signal)
  if (request.type === 'event-send')
    return yield { type: 'taken', count: await parts.get(Events).take(caller.grant, request.events) }
  if (request.type === 'job-steer') return yield* steerJob(master, request, caller)
  if (request.type === 'mine-get') return yield* parts.get(Mine).serve(request, caller.grant)
  if (request.type === 'pillar') return yield await pillarFor(master, caller.grant, request, signal)
  if (request.type !== 'run') throw new MusterError('unavailable', 'that needs a master')
  rulesFor({
    section: 'peer_run',
    rules: settings.peerRun,
    caller: caller.grant.id,
    master: membership.idOf(membership.key),
    call: request.call,
  })
  yield* (await import('../features/runners/run.ts')).run(
    master,
    { ...request, depth: caller.depth },
    signal,
    caller.grant.id,
  )
}

async function pillarFor(
  master: MasterContext,
  grant: Grant | null | undefined,
  request: RequestOf<'pillar'>,
  signal: AbortSignal,
) {
  const { servePillar } = await import('../features/pillar/serve.ts')
  return servePillar(master, grant, request, signal)
}
