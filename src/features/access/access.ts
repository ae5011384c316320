// The one way from a user to the fleet. The REST API, the dashboard and the shared socket all use `Access.control`,
// which makes a request as this user, whatever `user` it carries. Each request's own rule then says what they may do.
// `start` and `events` do the same for runners and wheel functions under a jid, and for the event log.
//
// A route gets its user's `Access` as `c.var.access`. What it learns by any other way, it must pass through
// `rights.visible` (hosts), `seesJob` (jobs) or `rights.mayCall` (such as `grains.items`) before it shows it.

import { MusterError, messageOf } from '../../base/errors.ts'
import { plural } from '../../base/plural.ts'
import { isHub } from '../../fleet/authority.ts'
import { bareCall, typedCall } from '../../protocol/calls.ts'
import { Denied, type Permissions } from '../../protocol/control/caller.ts'
import type { Transport } from '../../protocol/control/rpc.ts'
import type { KeyView } from '../../protocol/control/views.ts'
import type { Call, Target } from '../../protocol/job.ts'
import type { EventPage, EventQuery } from '../events/index.ts'
import type { Backend, BegunCall } from './backend.ts'
import { coveredEvents } from './event-filter.ts'
import type { CallKind, Rights } from './rights.ts'

export class Access implements Permissions {
  readonly rights: Rights
  readonly isLimited = true
  readonly #backend: Backend

  constructor(rights: Rights, backend: Backend) {
    this.rights = rights
    this.#backend = backend
  }

  get functions(): Backend['functions'] {
    return this.#backend.functions
  }

  readonly control: Transport = (request, signal) => {
    const { user } = this.rights
    // `whole` asks for unmasked returns, which only a function may do, and never a user.
    const own = { ...request, user, whole: false }
    return this.#backend.serve(own, signal, { kind: 'user', name: user, permissions: this, minion: null })
  }

  get seesFleet(): boolean {
    return this.rights.seesFleet
  }

  get seesAllJobs(): boolean {
    return this.rights.unlimited && this.#readsHistory
  }

  requireAny(): void {
    this.rights.requireAny()
  }

  require(kind: CallKind, call: Call): void {
    this.rights.require(kind, call)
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

  /** Runs a check. A refusal is audited here, and marked so that the dispatcher does not audit it again. */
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
    return this.#backend.begin({ client, call, user: this.rights.user, signal, permissions: this })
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
    // A minion can put any `user` on a job that it asks for, so such a job is never a user's own.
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

  async requireJob(jid: string): Promise<void> {
    if (!(await this.seesJob(jid)))
      throw new MusterError('unavailable', `this master has no job ${jid} that ${this.rights.user} may see.`)
  }
}
