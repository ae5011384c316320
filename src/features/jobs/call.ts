import * as v from 'valibot'
import { type JobContext, NO_JOB } from '../../functions/executor.ts'
import { filesFor } from '../../net/bulk/bulk.ts'
import { OWNER } from '../../protocol/control/caller.ts'
import { ValueReply } from '../../protocol/control/fleet-requests.ts'
import { DepthField, tagged, UserField } from '../../protocol/control/rpc.ts'
import { Call } from '../../protocol/job.ts'
import { encodeValue } from '../../value/codec.ts'
import type { NodeContext } from '../context.ts'
import { always, defineRpc } from '../rpc.ts'

/** `muster call`: functions on this host, outside any job. */
export const call = defineRpc({
  request: tagged('call', { calls: v.pipe(v.array(Call), v.minLength(1)), user: UserField, depth: DepthField }),
  replies: [ValueReply],
  allow: { owner: always },
  awaitsResult: () => true,
  async *host({ calls, user, depth = 0 }, { node, signal }) {
    const { master, rpc, minion, membership, settings, processTracker } = node
    const executor = node.executor()
    // A minion has told the executor its site already. Any other host must do so here.
    if (!minion) await executor.grains(membership.self?.site ?? settings.site ?? 'default')
    const { value, retcode, failure } = await executor.execute(calls, {
      ...NO_JOB,
      user,
      signal,
      depth,
      emit: emitOf(node, depth),
      // Whoever can open a master's control socket is its owner.
      askMaster: (request) => (master ? master.serve(request, signal, OWNER) : rpc.ask(request, 0, signal)),
      files: filesFor(node, null, signal),
      parts: node.parts,
      processTracker,
      running: () => minion?.runs.list() ?? [],
      cancel: (jid) => minion?.runs.cancel(jid, `cancelled by ${user} on the host itself`) ?? false,
    })
    yield { type: 'value', value: encodeValue(value), retcode: failure === null ? 0 : retcode || 1 }
  },
})

function emitOf({ minion, master }: Pick<NodeContext, 'master' | 'minion'>, depth: number): JobContext['emit'] {
  const emit = master?.hooks.emit
  return minion ? minion.runs.emitFor(null, depth) : emit && ((tag, data) => emit(tag, data, depth))
}
