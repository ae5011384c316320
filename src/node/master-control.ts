// What a master does for each request, and which of those a minion may make.

import { MusterError } from '../base/errors.ts'
import type { Guard } from '../config/access-settings.ts'
import type { Settings } from '../config/settings.ts'
import type { Backend } from '../features/access/backend.ts'
import type { Users } from '../features/access/users.ts'
import { changeKeys } from '../features/enrolment/key-changes.ts'
import { listTokens, makeToken, nameOfToken, revokeToken } from '../features/enrolment/tokens.ts'
import { showEvents } from '../features/events/show.ts'
import { diagnose } from '../features/status/diagnosis.ts'
import { fleetStatus } from '../features/status/fleet-status.ts'
import { answerHosts } from '../features/status/hosts.ts'
import { Master, type MasterRequest } from '../jobs/master/master.ts'
import { rulesFor } from '../jobs/master/peer-rules.ts'
import { exec, listJobs, preview, showJob, steerJob, watchJob } from '../jobs/requests/jobs.ts'
import { previewRetry, retryJob } from '../jobs/requests/retry.ts'
import type { AgentContext } from '../net/agent-context.ts'
import type { Hub } from '../net/hub/hub.ts'
import { type Caller, RpcServer } from '../net/rpc/server.ts'
import type { Reply, Request, RequestOf } from '../protocol/control/control.ts'
import type { Grant } from '../protocol/records.ts'

export class MasterControl {
  readonly master: Master
  readonly #serveGuarded: Backend['serve']
  #users: Promise<Users> | undefined

  /** `serveGuarded` is the whole agent's control, which also answers what any host does. */
  constructor(host: AgentContext, hub: Hub, serveGuarded: Backend['serve']) {
    this.#serveGuarded = serveGuarded
    this.master = new Master(host, hub, (request, signal) => this.serve(request, signal))
    new RpcServer(host, hub.router, (request, caller, signal) => this.#serveMinion(request, caller, signal))
  }

  status(): ReturnType<typeof fleetStatus> {
    return fleetStatus(this.master)
  }

  /** Throws if these settings hold an access rule that cannot be honoured. */
  async vet(settings: Settings): Promise<void> {
    const users = await this.#users?.catch(() => undefined)
    users?.policy.vet(settings)
  }

  users(): Promise<Users> {
    this.#users ??= import('../features/access/users.ts').then(({ openUsers }) =>
      openUsers(this.master, this.#serveGuarded),
    )
    return this.#users
  }

  /** With no guard, this is for the owner of the control socket, who may do anything. */
  async *serve(request: MasterRequest, signal: AbortSignal, guard?: Guard): AsyncIterable<Reply> {
    const { master } = this
    const { host, registrar, audit } = master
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
        const token = makeToken(host, registrar.authority(), request)
        const { user = 'unknown', roles } = request
        audit.record({ user, action: 'token.make', target: nameOfToken(host, token), detail: roles.join() })
        await registrar.stored()
        return yield { type: 'token', token }
      }
      case 'token-list':
        return yield { type: 'tokens', tokens: listTokens(host, registrar.authority()) }
      case 'token-revoke': {
        const name = revokeToken(host, registrar.authority(), request.token)
        audit.record({ user: request.user ?? 'unknown', action: 'token.revoke', target: name })
        await registrar.stored()
        return yield { type: 'notice', text: `token ${name} is revoked. The hosts that it enrolled keep their keys.` }
      }
      case 'users':
        return yield await (await this.users()).admin.serve(request.request, request.user)
      case 'hosts':
        return yield await answerHosts(master, request.query, guard)
      case 'audit':
        return yield* (await import('../features/audit/search.ts')).searchAudit(master, request.query, signal)
      case 'backup':
        audit.record({ user: request.user, action: 'backup' })
        for await (const part of (await import('../features/backup/take.ts')).takeBackup(host))
          yield { type: 'backup', part }
        return
      case 'events':
        return yield* showEvents(master, request, signal)
      case 'event-send':
        throw new MusterError('usage', 'only a minion has an outbox of events')
      case 'why':
        return yield await diagnose(master, request.id ?? host.membership.idOf(host.membership.key), guard)
      case 'files':
        return yield* host.bulk?.serve(request.query, null, signal) ?? []
      case 'mine-get':
        return yield* master.mine.serve(request)
      case 'pillar':
        return yield await this.#pillar(host.membership.self, request, signal)
      case 'run':
        return yield* (await import('../features/runners/run.ts')).run(master, request, signal, null, guard)
    }
  }

  async *#serveMinion(request: Request, caller: Caller, signal: AbortSignal): AsyncIterable<Reply> {
    const { settings, membership, bulk } = this.master.host
    if (request.type === 'files' && bulk) return yield* bulk.serve(request.query, caller, signal)
    if (request.type === 'exec') return yield* exec(this.master, request, caller, signal)
    if (request.type === 'event-send')
      return yield { type: 'taken', count: await this.master.events.take(caller.grant, request.events) }
    if (request.type === 'job-steer') return yield* steerJob(this.master, request, caller)
    if (request.type === 'mine-get') return yield* this.master.mine.serve(request, caller.grant)
    if (request.type === 'pillar') return yield await this.#pillar(caller.grant, request, signal)
    if (request.type !== 'run') throw new MusterError('unavailable', 'that needs a master')
    rulesFor({
      section: 'peer_run',
      rules: settings.peerRun,
      caller: caller.grant.id,
      master: membership.idOf(membership.key),
      call: request.call,
    })
    yield* (await import('../features/runners/run.ts')).run(
      this.master,
      { ...request, depth: caller.depth },
      signal,
      caller.grant.id,
    )
  }

  async #pillar(grant: Grant | null | undefined, request: RequestOf<'pillar'>, signal: AbortSignal) {
    const { servePillar } = await import('../features/pillar/master.ts')
    return servePillar(this.master.host, grant, request, signal)
  }
}
