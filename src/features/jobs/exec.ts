import * as v from 'valibot'
import { MusterError, messageOf } from '../../base/errors.ts'
import { typedArguments } from '../../functions/bind.ts'
import { withinRights } from '../../jobs/master/selection.ts'
import { hostsDigest, requireSameHosts } from '../../jobs/requests/confirmation.ts'
import { issue, planJob } from '../../jobs/requests/submit.ts'
import { ExecRequest, JOB_REPLIES, NoticeReply } from '../../protocol/control/fleet-requests.ts'
import { tagged } from '../../protocol/control/rpc.ts'
import { Call, Target } from '../../protocol/job.ts'
import { always, defineRpc } from '../rpc.ts'

/** Replies `job`, then (unless `detach`) `targets`, `output` and `notice` until none is awaited. No match: no reply. */
export const exec = defineRpc({
  request: ExecRequest,
  replies: JOB_REPLIES,
  allow: {
    owner: always,
    // `planJob` checks the `peer` rules and a user's hosts, once it has resolved the target.
    minion: always,
    user({ submission: { calls, target } }, { permissions }) {
      for (const call of calls) permissions.require('minion', readable(call))
      permissions.admitTarget(target)
    },
  },
  refusal: ({ submission }) => ({ action: 'job.run', target: submission.target.expression }),
  awaitsResult: () => true,
  async *master(request, { master, caller: { minion, permissions }, signal }) {
    const plan = await planJob(master, request.submission, minion, signal, permissions)
    if (request.shownHosts !== undefined) requireSameHosts(request.shownHosts, plan.rows)
    yield* await issue(master, plan, request, minion, signal)
  },
  host: (request, { node, signal }) => node.rpc.ask(request, 0, signal),
})

/** Lists the hosts that a target matches. With `calls`, it is refused if a job with those calls would be. */
export const preview = defineRpc({
  request: tagged('preview', { target: Target, calls: v.optional(v.array(Call)) }),
  replies: [NoticeReply, tagged('matches', { ids: v.array(v.string()), digest: v.optional(v.string()) })],
  allow: { owner: always, user: ({ target }, { permissions }) => permissions.admitTarget(target) },
  async *master({ target, calls }, { master, caller: { permissions }, signal }) {
    const within = withinRights(permissions)
    const { minions, strangers, notices } = await master.selection.resolve(target, { pillar: true, within, signal })
    const all = minions.map(({ id }) => id).sort()
    if (calls) permissions.admit(calls, all)
    for (const text of [...notices, ...strangers.map(({ id, reason }) => `${id}: ${reason}`)])
      yield { type: 'notice', text }
    // The digest must not tell whether a host that is hidden from the user matches.
    const visible = new Set(permissions.visible(all))
    yield { type: 'matches', ids: [...visible], digest: hostsDigest(minions.filter(({ id }) => visible.has(id))) }
  },
})

/** Refuses arguments that cannot be decoded: they would be stored, and break every listing of the history. */
function readable(call: Call): Call {
  try {
    typedArguments(call)
    return call
  } catch (error) {
    throw new MusterError('usage', `the arguments of ${call.fun} cannot be read: ${messageOf(error)}`)
  }
}
