// The job context of functions that a master calls for itself: in an orchestration, or a reactor's template.

import { MusterError } from '../../base/errors.ts'
import { type JobContext, NO_JOB } from '../../functions/executor.ts'
import { filesFor } from '../../net/bulk/bulk.ts'
import { OWNER } from '../../protocol/control/caller.ts'
import { isMineRequest } from '../mine/index.ts'
import type { RunnerContext } from '../runner.ts'

type Asking = Pick<RunnerContext, 'master' | 'user' | 'depth' | 'signal' | 'notice'>

export function masterJobContext({ master, user, depth, signal, notice }: Asking): JobContext {
  const { emit } = master.hooks
  return {
    ...NO_JOB,
    user,
    depth,
    signal,
    processTracker: master.processTracker,
    files: filesFor(master, null, signal),
    output: (text) => notice(text.trimEnd()),
    async *askMaster(request) {
      if (!isMineRequest(request))
        throw new MusterError('unavailable', 'a template on a master cannot start a job or a runner')
      yield* master.serve(request, signal, OWNER)
    },
    emit: emit && ((tag, data) => emit(tag, data, depth)),
  }
}
