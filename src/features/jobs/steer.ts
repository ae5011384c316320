import { MusterError } from '../../base/errors.ts'
import { requireUnsteered } from '../../jobs/requests/confirmation.ts'
import { requireJob } from '../../jobs/requests/views.ts'
import { type FleetReplyOf, NoticeReply, SteerRequest } from '../../protocol/control/fleet-requests.ts'
import { always, defineRpc, seesJob } from '../rpc.ts'

/** A master that does not answer must not keep an operator from stopping a job on the host itself. */
const CANCEL_PATIENCE_MS = 4000

/** Cancels, pauses or resumes a job, and replies with a notice of what was done. */
export const steerJob = defineRpc({
  request: SteerRequest,
  replies: [NoticeReply],
  allow: { owner: always, user: seesJob, minion: always },
  async *master({ jid, action, user, shownSteers }, { master, caller: { minion } }) {
    master.membership.authority()
    const { job, progress } = await requireJob(master, jid)
    if (minion && job.origin !== minion.grant.id)
      throw new MusterError('unavailable', `only a master, or the host that asked for it, may ${action} job ${jid}`)
    if (shownSteers !== undefined)
      requireUnsteered(shownSteers, jid, master.issuer.dispatchOf(jid)?.progress ?? progress)
    if (progress.open)
      master.hooks.audit({ user, action: `job.${action}`, jid, target: job.target.expression, from: minion?.grant.id })
    yield { type: 'notice', text: await master.jobControl.steer(job, progress, action, user) }
  },
  // A job that runs here is cancelled everywhere if this host asked for it, and otherwise only here.
  async *host(request, { node: { rpc, channel, clock, minion }, signal }) {
    const { jid, action, user } = request
    if (action !== 'cancel' || !minion?.runs.list().some((run) => run.jid === jid))
      return yield* rpc.ask<FleetReplyOf<'notice'>>(request, 0, signal)

    const patience = new AbortController()
    const stopWaiting = clock.after(channel.reach(true).size > 0 ? CANCEL_PATIENCE_MS : 0, () => patience.abort())
    try {
      for await (const reply of rpc.ask<FleetReplyOf<'notice'>>(request, 0, patience.signal)) return yield reply
    } catch (error) {
      if (!(error instanceof MusterError)) throw error
    } finally {
      stopWaiting()
    }
    minion.runs.cancel(jid, `cancelled by ${user} on the host itself`)
    yield {
      type: 'notice',
      text: `job ${jid} is being stopped on this host only. To stop all of it, cancel it on a master.`,
    }
  },
})
