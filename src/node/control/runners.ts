// `muster run`: functions that a master answers from what it knows.
import type { Guard } from '../../core/access.ts'
import { Bell } from '../../core/bell.ts'
import { encodeValue } from '../../core/codec.ts'
import type { Reply, RequestOf } from '../../core/control.ts'
import type { Master } from '../master/master.ts'
import { startCall } from '../runners/master-call.ts'

export async function* run(
  master: Master,
  { call, user, depth }: RequestOf<'run'>,
  signal: AbortSignal,
  from: string | null = null,
  guard?: Guard,
): AsyncIterable<Reply> {
  const replies: Reply[] = []
  const bell = new Bell(master.host.clock)
  const reply = (next: Reply): void => {
    replies.push(next)
    bell.ring()
  }
  const notice = (text: string): void => reply({ type: 'notice', text })
  const print = async (text: string): Promise<void> => {
    reply({ type: 'output', id: '', text })
    await bell.until(() => replies.length === 0, Number.POSITIVE_INFINITY, signal)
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
    bell.ring()
  })
  while (running || replies.length > 0) {
    if (replies.length === 0) await bell.wait()
    const ready = replies.splice(0)
    bell.ring()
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
