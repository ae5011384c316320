// `muster run`: functions that a master answers from what it knows.

import { Condition } from '../../base/condition.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { rulesFor } from '../../jobs/master/peer-rules.ts'
import type { Permissions } from '../../protocol/control/caller.ts'
import {
  type FleetReplyOf,
  type FleetRequestOf,
  NoticeReply,
  OutputReply,
  RunRequest,
  ValueReply,
} from '../../protocol/control/fleet-requests.ts'
import { encodeValue } from '../../value/codec.ts'
import { always, defineRpc, needsMaster } from '../rpc.ts'
import { ENDLESS_RUNNER } from './master.ts'
import { startCall } from './master-call.ts'

const ADVICE = ". For a runner that a master's peer_run rules allow this host: muster call saltutil.runner NAME"

type RunReply = FleetReplyOf<'notice' | 'output' | 'value'>

/** Replies with any notices and output, then the value. */
export const run = defineRpc({
  request: RunRequest,
  replies: [NoticeReply, OutputReply, ValueReply],
  allow: {
    owner: always,
    user: ({ call }, { permissions }) => permissions.require('runner', call),
    minion({ call }, { grant }, { settings, membership }) {
      rulesFor({
        section: 'peer_run',
        rules: settings.peerRun,
        caller: grant.id,
        master: membership.idOf(membership.key),
        call,
      })
    },
  },
  refusal: () => ({ action: 'runner.run' }),
  awaitsResult: ({ call }) => call.fun !== ENDLESS_RUNNER,
  master: (request, { master, caller: { minion, permissions }, signal }) =>
    runRunner(
      master,
      minion ? { ...request, depth: minion.depth } : request,
      signal,
      minion?.grant.id ?? null,
      permissions,
    ),
  host(_, { node }) {
    throw needsMaster(node, ADVICE)
  },
})

/** `from` is the minion that passed the request on. */
export async function* runRunner(
  master: MasterContext,
  { call, user, depth }: FleetRequestOf<'run'>,
  signal: AbortSignal,
  from: string | null,
  permissions: Permissions,
): AsyncIterable<RunReply> {
  const replies: RunReply[] = []
  const wakeUp = new Condition(master.clock)
  const reply = (next: RunReply): void => {
    replies.push(next)
    wakeUp.notify()
  }
  const notice = (text: string): void => reply({ type: 'notice', text })
  const print = async (text: string): Promise<void> => {
    reply({ type: 'output', id: '', text })
    await wakeUp.until(() => replies.length === 0, Number.POSITIVE_INFINITY, signal)
  }
  const { result } = await startCall(master, {
    client: 'runner',
    call,
    user,
    depth,
    from,
    signal,
    notice,
    print,
    permissions,
  })
  let running = true
  void result.then(() => {
    running = false
    wakeUp.notify()
  })
  while (running || replies.length > 0) {
    if (replies.length === 0) await wakeUp.wait()
    const ready = replies.splice(0)
    wakeUp.notify()
    yield* ready
  }
  const { value, success, error, secrets } = await result
  if (error !== undefined) throw error
  yield {
    type: 'value',
    value: encodeValue(value),
    retcode: success ? 0 : 1,
    ...(secrets.length > 0 && !permissions.isLimited && { secrets }),
  }
}
