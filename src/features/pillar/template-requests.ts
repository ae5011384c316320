// What a pillar's templates may ask of the master that compiles them: the mine, and nothing else.

import { MusterError } from '../../base/errors.ts'
import { bindCall } from '../../functions/bind.ts'
import { type Declaration, declarer } from '../../functions/declare.ts'
import type { Parts } from '../../functions/parts.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { minionCaller, OWNER } from '../../protocol/control/caller.ts'
import type { FleetReply, FleetRequest } from '../../protocol/control/fleet-requests.ts'
import { encodeValue } from '../../value/codec.ts'
import { toValue, type Value } from '../../value/value.ts'
import { isMineRequest, Mine, mineAnswer, mineQuestion, searchParams } from '../mine/index.ts'

/** `mine.get` without the runner's events and audit record, which would otherwise be written for every pillar. */
const direct: Declaration<Parts> = declarer<Parts>()({
  name: 'mine.get',
  help: '',
  params: searchParams,
  run: (args, parts) => mineAnswer(args, parts.get(Mine).find(mineQuestion(args))),
})

/** The parts of the masters on which a template's `mine.update` is running. */
const updating = new WeakSet<Parts>()

const valueReply = (value: Value): FleetReply => ({ type: 'value', value: encodeValue(value), retcode: 0 })

/** `id` is the minion whose pillar is being compiled. */
export async function* serveTemplate(
  master: Pick<MasterContext, 'membership' | 'parts' | 'serve'>,
  request: FleetRequest,
  id: string,
  signal: AbortSignal,
): AsyncIterable<FleetReply> {
  if (isMineRequest(request)) {
    const grant = master.membership.roster.holder(id)
    return yield* master.serve(
      request,
      signal,
      grant ? minionCaller({ grant, depth: 0, path: [], sealed: true }) : OWNER,
    )
  }
  if (request.type !== 'run' || (request.call.fun !== 'mine.get' && request.call.fun !== 'mine.update'))
    throw new MusterError('unavailable', 'a pillar file cannot start a job, nor a runner but mine.get and mine.update')
  const { call } = request
  if (call.fun === 'mine.get') return yield valueReply(toValue(await direct.run(bindCall(direct, call), master.parts)))
  // `mine.update` may make minions compile this pillar again, so a nested update does nothing.
  if (updating.has(master.parts)) return yield valueReply(new Map())
  updating.add(master.parts)
  try {
    yield* master.serve(
      { ...request, call: { ...call, words: [...call.words, 'refresh_pillar=False'] } },
      signal,
      OWNER,
    )
  } finally {
    updating.delete(master.parts)
  }
}
