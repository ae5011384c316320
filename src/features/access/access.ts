// The one way from a user to the fleet. The REST API, the dashboard and the shared socket all use `Access.control`:
// a `Control` that serves only what the user's rights allow, shows only what they cover, and names the user itself,
// whatever `user` a request carries. It throws `Denied`, and does so for any type of request that it does not list.
// `start` and `events` do the same for runners and wheel functions under a jid, and for the event log.
//
// A route gets its user's `Access` as `c.var.access`. What it learns by any other way, it must pass through
// `rights.visible` (hosts), `seesJob` (jobs) or `rights.mayCall` (such as `grains.items`) before it shows it.

import { MusterError, messageOf } from '../../base/errors.ts'
import { plural } from '../../base/plural.ts'
import type { Guard } from '../../config/access-settings.ts'
import { isHub } from '../../fleet/authority.ts'
import { typedArguments } from '../../functions/bind.ts'
import { bareCall, typedCall } from '../../protocol/calls.ts'
import { checkRequest } from '../../protocol/control/check-request.ts'
import type { Control, KeyView, NodeView, Reply, Request } from '../../protocol/control/control.ts'
import type { HostQuery } from '../../protocol/control/host-query.ts'
import type { Call, Target } from '../../protocol/job.ts'
import type { EventPage, EventQuery } from '../events/index.ts'
import type { Backend, BegunCall } from './backend.ts'
import { coveredEvents } from './event-filter.ts'
import { Denied, type Rights } from './rights.ts'

/** A job's arguments are stored, and read again by everyone who lists the history. */
function readable(call: Call): Call {
  try {
    typedArguments(call)
    return call
  } catch (error) {
    throw new MusterError('usage', `the arguments of ${call.fun} cannot be read: ${messageOf(error)}`)
  }
}

export class Access implements Guard {
  readonly rights: Rights
  readonly control: Control = (request, signal) => this.#serve(request, signal)
  readonly #backend: Backend

  constructor(rights: Rights, backend: Backend) {
    this.rights = rights
    this.#backend = backend
  }

  get functions(): Backend['functions'] {
    return this.#backend.functions
  }

  admit(calls: Call[], ids: string[]): void {
    const { rights } = this
    for (const call of calls) {
      rights.require('minion', call)
      const outside = rights.outside(call, ids)
      if (outside.length === 0) continue
      const [shown] = rights.visible(outside)
      if (shown !== undefined && rights.limitsArguments(call.fun, shown))
        throw new Denied(`${rights.user} may not run ${call.fun} on ${shown}: no rule allows these arguments there.`)
      const hosts = shown ?? plural(outside.length, 'host')
      throw new Denied(
        `${rights.user} may not run ${call.fun} on ${hosts}, which the target matches. Narrow the target.`,
      )
    }
  }

  /** To revoke a master's or a relay's key cuts off more than one host, and for a master cannot be undone. */
  admitKeys(keys: KeyView[]): void {
    const hub = keys.find((view) => view.state === 'accepted' && isHub(view))
    if (hub)
      throw new Denied(
        `${this.rights.user} may not change the key of ${hub.id}: only the agent's own user may, for a master or a relay.`,
      )
  }

  admitTarget(target: Target): void {
    this.rights.requireTarget(target)
  }

  admitCall(client: 'runner' | 'wheel', call: Call): void {
    this.#audited(`${client}.run`, () => this.rights.require(client, call))
  }

  admitDeletion(ids: string[]): void {
    const { rights } = this
    const mayDelete = (id: string) =>
      [typedCall('key.delete', [id]), typedCall('key.delete', [], new Map([['match', id]]))].some((call) =>
        rights.mayCall('wheel', call),
      )
    this.#audited('key.delete', () => {
      if (!rights.hasRuleFor('wheel', 'key.delete') || !ids.every(mayDelete))
        throw new Denied(`${rights.user} may not delete these keys: that needs the right to the wheel's key.delete.`)
    })
  }

  /** Records a refusal, once. */
  #audited(action: string, check: () => void): void {
    try {
      check()
    } catch (error) {
      this.#backend.audit({ user: this.rights.user, action, detail: messageOf(error), refused: true })
      if (error instanceof Denied) error.isRecorded = true
      throw error
    }
  }

  namesRunner(fun: string): boolean {
    return this.rights.namesRunner(fun)
  }

  mayRun(call: Call, id: string | null): boolean {
    return id === null ? this.rights.mayRunEverywhere(call) : this.rights.outside(call, [id]).length === 0
  }

  within(ids: string[]): string[] {
    return this.rights.within(ids)
  }

  visible(ids: string[]): string[] {
    return this.rights.visible(ids)
  }

  /** Starts a runner or a wheel function. With no signal, it outlives the request. */
  async start(client: 'runner' | 'wheel', call: Call, signal: AbortSignal | null): Promise<BegunCall> {
    this.admitCall(client, call)
    return this.#backend.begin({ client, call, user: this.rights.user, signal, guard: this })
  }

  /** The events that the user's rights cover. With no `since`, from the moment of this call. */
  events(query: EventQuery, signal: AbortSignal): AsyncIterable<EventPage> {
    this.rights.requireAny()
    return coveredEvents(this.#backend.events(query, signal), this.rights, (jid) => this.#coversJob(jid, true))
  }

  /** A user sees their own jobs, and with `@jobs` those that they could have submitted. */
  seesJob(jid: string): Promise<boolean> {
    return this.#coversJob(jid, this.#readsHistory)
  }

  seesCall(user: string, fun: string): boolean {
    return this.rights.seesCall(user, fun)
  }

  async #coversJob(jid: string, ofOthers: boolean): Promise<boolean> {
    const { rights } = this
    const job = await this.#backend.job(jid)
    if (!job) return false
    // The user of a job that a minion asked for is only that minion's word.
    if (job.user === rights.user && job.origin === null) return !rights.isEmpty
    if (!ofOthers) return false
    if (rights.unlimited) return true
    if (!job.calls.every((call) => rights.mayCall('minion', call))) return false
    const bounded = job.calls.filter((call) => !rights.mayRunEverywhere(call))
    if (bounded.length === 0) return true
    for await (const ids of this.#backend.targets(jid))
      if (bounded.some((call) => rights.outside(call, ids).length > 0)) return false
    return true
  }

  get #readsHistory(): boolean {
    return ['jobs.list_job', 'jobs.list_jobs', 'jobs.lookup_jid'].some((fun) =>
      this.rights.mayCall('runner', bareCall(fun)),
    )
  }

  async *#serve(asked: Request, signal: AbortSignal): AsyncIterable<Reply> {
    // Only a function may ask for every return unmasked.
    const request = checkRequest({ ...asked, user: this.rights.user, whole: false })
    try {
      await this.#check(request)
      for await (const reply of this.#backend.serve(request, signal, this)) yield this.#narrow(reply)
    } catch (error) {
      if (error instanceof Denied && !error.isRecorded) this.#record(request, error)
      throw error
    }
  }

  /** Only attempts to act go in the audit trail: a page may keep asking for what it cannot show. */
  #record(request: Request, { message }: Denied): void {
    const act = { user: this.rights.user, detail: message, refused: true }
    if (request.type === 'exec')
      this.#backend.audit({ ...act, action: 'job.run', target: request.submission.target.expression })
    else if (request.type === 'job-retry') this.#backend.audit({ ...act, action: 'job.retry', jid: request.jid })
    else if (request.type === 'key-change') this.#backend.audit({ ...act, action: `key.${request.action}` })
    else if (request.type === 'run') this.#backend.audit({ ...act, action: 'runner.run' })
  }

  async #check(request: Request): Promise<void> {
    const { rights } = this
    rights.requireAny()
    switch (request.type) {
      case 'exec':
        // The hosts are checked by `admit`, once the master has resolved the target.
        for (const call of request.submission.calls) rights.require('minion', readable(call))
        return rights.requireTarget(request.submission.target)
      case 'preview':
        return rights.requireTarget(request.target)
      case 'status':
      case 'job-list':
        return
      case 'job-show':
      case 'job-watch':
      case 'job-steer':
      case 'job-retry':
      case 'job-retry-plan':
        return this.#requireJob(request.jid)
      case 'why':
        if (rights.seesFleet || (request.id !== null && rights.visible([request.id]).length > 0)) return
        throw new Denied(`${rights.user} may not see ${request.id ?? 'this master'}: no rule covers that host.`)
      case 'hosts':
        return this.#requireHost(request.query)
      case 'key-list':
        return rights.require('wheel', bareCall('key.list_all'))
      case 'key-change':
        // The keys are checked by `admitKeys`.
        return rights.require('wheel', bareCall(`key.${request.action}`))
      case 'run':
        return rights.require('runner', request.call)
      case 'files':
        if (request.query.type === 'result') return this.#requireJob(request.query.jid)
    }
    throw new Denied(`${rights.user} may not do that: it is only for the agent's own user, on the master.`)
  }

  /** Grains are shown to one who could ask the host for them. */
  #requireHost(query: HostQuery): void {
    const { rights } = this
    if (query.type === 'list') return
    if (rights.visible([query.id]).length === 0)
      throw new Denied(`${rights.user} may not see ${query.id}: no rule covers that host.`)
    if (query.type === 'grains' && rights.outside(bareCall('grains.items'), [query.id]).length > 0)
      throw new Denied(
        `${rights.user} may not see the grains of ${query.id}: that needs the right to grains.items there.`,
      )
  }

  /** Says the same of a job that is hidden as of one that does not exist. */
  async #requireJob(jid: string): Promise<void> {
    if (!(await this.seesJob(jid)))
      throw new MusterError('unavailable', `this master has no job ${jid} that ${this.rights.user} may see.`)
  }

  #narrow(reply: Reply): Reply {
    const { rights } = this
    if (reply.type === 'matches') return { ...reply, ids: rights.visible(reply.ids) }
    if (reply.type === 'hosts') {
      const shown = new Set(rights.visible(reply.hosts.map(({ id }) => id)))
      return { ...reply, hosts: reply.hosts.filter(({ id }) => shown.has(id)) }
    }
    if (reply.type === 'story' && !(rights.unlimited && this.#readsHistory))
      return { ...reply, lines: reply.lines.filter(({ label }) => label !== 'job') }
    if (reply.type !== 'status' || rights.seesFleet) return reply
    const tree = reply.status.tree.map((node) => this.#narrowNode(node))
    return { ...reply, status: { ...reply.status, tree, returners: [], warnings: [] } }
  }

  #narrowNode(node: NodeView): NodeView {
    const shown = new Set(this.rights.visible(node.minionsDown.map(({ id }) => id)))
    return {
      ...node,
      minionsDown: node.minionsDown.filter(({ id }) => shown.has(id)),
      children: node.children.map((child) => this.#narrowNode(child)),
    }
  }
}
