// What a pillar's templates may ask of the master that compiles them: the mine, and nothing else.
import { encodeValue } from '../../core/codec.ts'
import type { Reply, Request } from '../../core/control.ts'
import { type Declaration, declarer } from '../../core/declare.ts'
import { MusterError } from '../../core/errors.ts'
import { toValue, type Value } from '../../core/value.ts'
import { bindCall } from '../../modules/bind.ts'
import { mineAnswer, mineQuestion, searchParams } from '../../modules/host/mine-search.ts'
import type { Master } from './master.ts'

/** Not the runner itself, whose every call leaves events and an audit record: that would be one for each pillar. */
const direct: Declaration<Master> = declarer<Master>()({
  name: 'mine.get',
  help: '',
  params: searchParams,
  run: (args, master) => mineAnswer(args, master.mine.find(mineQuestion(args))),
})

const updating = new WeakSet<Master>()

const valueReply = (value: Value): Reply => ({ type: 'value', value: encodeValue(value), retcode: 0 })

/** `id` is whose pillar it is. */
export async function* serveTemplate(
  master: Master,
  request: Request,
  id: string,
  signal: AbortSignal,
): AsyncIterable<Reply> {
  if (request.type === 'mine-get') return yield* master.mine.serve(request, master.host.membership.roster.holder(id))
  if (request.type !== 'run' || (request.call.fun !== 'mine.get' && request.call.fun !== 'mine.update'))
    throw new MusterError('unavailable', 'a pillar file cannot start a job, nor a runner but mine.get and mine.update')
  const { call } = request
  if (call.fun === 'mine.get') return yield valueReply(toValue(await direct.run(bindCall(direct, call), master)))
  // The minions must not compile this pillar in turn, without end.
  if (updating.has(master)) return yield valueReply(new Map())
  updating.add(master)
  try {
    yield* master.serve({ ...request, call: { ...call, words: [...call.words, 'refresh_pillar=False'] } }, signal)
  } finally {
    updating.delete(master)
  }
}
