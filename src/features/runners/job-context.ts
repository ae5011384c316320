// What the functions that a master calls for itself are given: those of an orchestration, or of a reactor's template.
import { MusterError } from '../../base/errors.ts'
import { type JobContext, NO_JOB } from '../../functions/executor.ts'
import { filesFor } from '../../net/bulk/bulk.ts'
import type { RunnerContext } from './context.ts'

type Asking = Pick<RunnerContext, 'master' | 'user' | 'depth' | 'signal' | 'notice'>

export function masterJobContext({ master, user, depth, signal, notice }: Asking): JobContext {
  return {
    ...NO_JOB,
    user,
    depth,
    signal,
    custody: master.host.custody,
    files: filesFor(master.host, null, signal),
    output: (text) => notice(text.trimEnd()),
    async *askMaster(request) {
      if (request.type !== 'mine-get')
        throw new MusterError('unavailable', 'a template on a master cannot start a job or a runner')
      yield* master.mine.serve(request)
    },
    emit: (tag, data) => master.events.relay(tag, data, depth),
  }
}
