// `muster run`: functions that a master answers from what it knows.

import { Condition } from '../../base/condition.ts'
import type { Guard } from '../../config/access-settings.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { Reply, RequestOf } from '../../protocol/control/control.ts'
import { encodeValue } from '../../value/codec.ts'
import { startCall } from './master-call.ts'

export async function* run(
  master: MasterContext,
  { call, user, depth }: RequestOf<'run'>,
  signal: AbortSignal,
  from: string | null = null,
  guard?: Guard,
): AsyncIterable<Reply> {
  const replies: Reply[] = []
  const wakeUp = new Condition(master.clock)
  const reply = (next: Reply): void => {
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
    guard,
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
    ...(secrets.length > 0 && !guard && { secrets }),
  }
}
