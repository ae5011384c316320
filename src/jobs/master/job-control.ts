import { Alarm } from '../../base/clock.ts'
import { MusterError, messageOf } from '../../base/errors.ts'
import { governs, scopeOf } from '../../fleet/authority.ts'
import type { Whereabouts } from '../../inventory/presence-tracker.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Router } from '../../net/hub/router.ts'
import type { Job, Progress } from '../../protocol/history.ts'
import type { Key } from '../../protocol/names.ts'
import type { Steer } from '../../protocol/statements.ts'
import type { Offer } from '../dispatch.ts'
import type { Issuer } from './issuer.ts'
import type { JobSender } from './job-sender.ts'
import type { JobStore } from './job-store.ts'

type Services = Pick<AgentContext, 'clock' | 'journal' | 'log' | 'membership' | 'tables'>

const PRESS_EVERY_MS = 2000
/** A revoked issuer never confirms, so its job's cancel ends once all its targets have been told this often. */
const ORPHAN_PRESSES = 5
const CONFIRM_MS = 3000

/** Cancels, pauses and resumes jobs: this master's own at once, and another's by asking its issuer. */
export class JobControl {
  /** By jid: who cancelled another master's job here, until its issuer has taken that up. */
  pending = new Map<string, string>()
  readonly #host: Services
  readonly #router: Router
  readonly #jobStore: JobStore
  readonly #issuer: Issuer
  readonly #jobSender: JobSender
  readonly #whereabouts: Whereabouts
  readonly #press: Alarm
  /** By jid: how often the cancel of a revoked issuer's job has been sent to all its targets. */
  readonly #orphanPresses = new Map<string, number>()

  constructor(
    host: Services,
    router: Router,
    jobStore: JobStore,
    issuer: Issuer,
    jobSender: JobSender,
    whereabouts: Whereabouts,
  ) {
    this.#host = host
    this.#router = router
    this.#jobStore = jobStore
    this.#issuer = issuer
    this.#jobSender = jobSender
    this.#whereabouts = whereabouts
    this.#press = new Alarm(host.clock, () => {
      for (const [jid, user] of this.pending)
        this.#pressCancel(jid, user).catch(() => this.#press.after(PRESS_EVERY_MS))
    })
    router.on('steer', ({ signed }) => {
      const steer = host.membership.open('steer', signed)
      if (steer) this.#obey(steer, signed.by)
    })
  }

  async load(): Promise<void> {
    this.pending = await this.#host.tables.cancels.all()
    this.#press.after(PRESS_EVERY_MS)
  }

  /** Cancels, pauses or resumes a job, and returns what to tell the operator. */
  async steer(job: Job, progress: Progress, action: Steer['action'], user: string): Promise<string> {
    const { membership, journal, tables, log } = this.#host
    const { jid } = job
    if (!progress.open) return `job ${jid} has already ended`
    if (action !== 'cancel' && !job.rollout)
      throw new MusterError('usage', `job ${jid} is no rollout, so it has nothing to ${action}`)
    if (action !== 'cancel' && !this.commands(membership.key, job)) {
      throw new MusterError(
        'unavailable',
        `job ${jid} reaches past this site master's site. ${action} it on a master of the whole fleet.`,
      )
    }
    await this.#issuer.resumed(jid)
    log.info({ jid, action, user }, 'job steered')
    const steer = { jid, action, user, steers: this.#issuer.dispatchOf(jid)?.progress.steers ?? progress.steers }
    const done = {
      cancel: 'cancelled: each target that has it shows as cancelled once it confirms',
      pause: 'paused: no further target starts',
      resume: 'resumed',
    }
    if (job.issuer === membership.key) {
      if (journal.failure)
        throw new MusterError('unavailable', `this master cannot write to its disk: ${journal.failure}`)
      this.#obey(steer, membership.key)
      await this.#issuer.flushed()
      return `job ${jid} is ${done[action]}`
    }

    if (action === 'cancel') {
      await journal.commit([tables.cancels.put(jid, user)], true).catch((error) => {
        throw new MusterError('unavailable', `this master cannot write to its disk: ${messageOf(error)}`)
      })
      this.pending.set(jid, user)
      await this.#pressCancel(jid, user)
    } else {
      this.#router.send(job.issuer, { type: 'steer', signed: membership.sign('steer', steer) })
    }
    const taken = (now: Progress): boolean =>
      action === 'cancel' ? this.#covers(now) : now.paused === (action === 'pause')
    if (this.#router.routes.has(job.issuer) && (await this.#await(jid, taken))) return `job ${jid} is ${done[action]}`
    if (action !== 'cancel')
      throw new MusterError(
        'unavailable',
        `master ${job.issuerId}, which runs job ${jid}, did not confirm the ${action}. Try again there.`,
      )
    return `the cancel of job ${jid} is pending: master ${job.issuerId}, which runs it, has not confirmed. The targets in reach have been told.`
  }

  #obey({ jid, action, user, steers }: Steer, by: Key): void {
    const master = this.#host.membership.grant(by)
    if (!master) return
    this.#issuer.steer(jid, (dispatch, nowMs) => {
      if (action === 'cancel')
        dispatch.cancel(this.commands(by, dispatch.job) ? null : scopeOf(master), cancelReason(user, master.id), nowMs)
      else if (steers === dispatch.progress.steers && this.commands(by, dispatch.job))
        dispatch.pause(action === 'pause', nowMs)
    })
  }

  /** Whether all of a job's targets are that master's to steer. */
  commands(master: Key, job: Job): boolean {
    return job.sites.every(([site]) => site === null || governs(this.#host.membership.grant(master), site))
  }

  #covers({ open, cancels }: Progress): boolean {
    const { self } = this.#host.membership
    return !open || cancels.some(({ site }) => site === null || (self && site === scopeOf(self)))
  }

  async #await(jid: string, condition: (progress: Progress) => boolean): Promise<boolean> {
    const { clock, tables } = this.#host
    for (const endMs = clock.now() + CONFIRM_MS; clock.now() < endMs; await this.#jobStore.grown.wait(200)) {
      const progress = await tables.progress.get(jid)
      if (progress && condition(progress)) return true
    }
    return false
  }

  /** Tells the issuer, and every target that may have the job, until the issuer's own account shows the cancel. */
  async #pressCancel(jid: string, user: string): Promise<void> {
    const { membership, tables, journal } = this.#host
    const [job, progress] = await Promise.all([tables.jobs.get(jid), tables.progress.get(jid)])
    const offers: Offer[] = []
    const cancel = cancelReason(user, membership.idOf(membership.key))
    for await (const rows of this.#jobStore.rows(jid)) {
      for (const { key, site, open, outcome } of rows) {
        if (key && site && open && outcome !== 'queued') offers.push({ key, site, startByMs: 0, first: false, cancel })
      }
    }
    if (!job || !progress || this.#covers(progress) || this.#isOrphanTold(job, offers)) {
      this.#orphanPresses.delete(jid)
      this.pending.delete(jid)
      return journal.writeEventually([tables.cancels.delete(jid)])
    }
    this.#router.send(job.issuer, {
      type: 'steer',
      signed: membership.sign('steer', { jid, action: 'cancel', user, steers: 0 }),
    })
    this.#jobSender.offer(job, offers, false, false)
    this.#press.after(PRESS_EVERY_MS)
  }

  /** For a job whose issuer is revoked: counts each cancel that can reach all targets, and says if that is enough. */
  #isOrphanTold({ jid, issuer }: Job, offers: Offer[]): boolean {
    const { membership } = this.#host
    const members = offers.filter(({ key }) => membership.grant(key))
    if (membership.grant(issuer) || members.some(({ key }) => this.#whereabouts.absence(key))) return false
    const presses = this.#orphanPresses.get(jid) ?? 0
    this.#orphanPresses.set(jid, presses + 1)
    return members.length === 0 || presses >= ORPHAN_PRESSES
  }
}

function cancelReason(user: string, master: string): string {
  return `cancelled by ${user} on ${master}`
}
