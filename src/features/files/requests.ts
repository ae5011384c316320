import { MusterError } from '../../base/errors.ts'
import { ownersOnly } from '../../protocol/control/caller.ts'
import { FILE_REPLIES, FilesRequest } from '../../protocol/control/fleet-requests.ts'
import { always, defineRpc, needsMaster, seesJob } from '../rpc.ts'
/** `FileQuery` lists the replies to each kind of query. */
export const files = defineRpc({
  request: FilesRequest,
  replies: FILE_REPLIES,
  allow: {
    owner: always,
    minion: always,
    user({ query }, user) {
      if (query.type !== 'result') throw ownersOnly(user)
      return seesJob(query, user)
    },
  },
  isRepeatable: ({ query }) => query.type !== 'push',
  master({ query }, { master: { bulk }, caller: { minion }, signal }) {
    if (!bulk) throw new MusterError('unavailable', 'this agent has no file server')
    return bulk.serve(query, minion, signal)
  },
  host(request, { node, signal }) {
    if (request.query.type !== 'result') throw needsMaster(node)
    return node.rpc.ask(request, 0, signal)
  },
})
