// `muster run`: functions that a master answers from what it knows.
import type { Guard } from '../../core/access.ts'
import { Bell } from '../../core/bell.ts'
import { encodeValue } from '../../core/codec.ts'
import type { Reply, Request } from '../../core/control.ts'
import { toValue } from '../../core/value.ts'
import { bindCall } from '../../modules/bind.ts'
import { Registry } from '../../modules/registry.ts'
import type { Master } from '../master/master.ts'
import type { RunnerContext } from '../runners/context.ts'

const runners = new Registry<RunnerContext>([
  {
    fileserver: () => import('../runners/fileserver.ts'),
    git_pillar: () => import('../runners/git-pillar.ts'),
    jobs: () => import('../runners/jobs.ts'),
    pillar: () => import('../runners/pillar.ts'),
    manage: () => import('../runners/manage.ts'),
    state: () => import('../runners/state.ts'),
  },
])

export async function* run(
  master: Master,
  { call, user }: Extract<Request, { type: 'run' }>,
  signal: AbortSignal,
  from: string | null = null,
  guard?: Guard,
): AsyncIterable<Reply> {
  const runner = await runners.find(call.fun)
  const args = bindCall(runner, call)
  master.audit.record({ user, action: 'runner.run', from, detail: call.fun })
  const notices: Reply[] = []
  const bell = new Bell(master.host.clock)
  const notice = (text: string): void => {
    notices.push({ type: 'notice', text })
    bell.ring()
  }
  let retcode = 0
  const fail = (): void => {
    retcode = 1
  }
  let running = true
  const result = (async () => runner.run(args, { master, user, signal, notice, fail, guard }))().finally(() => {
    running = false
    bell.ring()
  })
  // A failure is thrown below, or dropped with the client.
  result.catch(() => {})
  while (running || notices.length > 0) {
    if (notices.length === 0) await bell.wait()
    yield* notices.splice(0)
  }
  yield { type: 'value', value: encodeValue(toValue(await result)), retcode }
}
