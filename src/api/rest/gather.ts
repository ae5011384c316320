// A whole job in memory, for a response that is one document.

import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Control, Reply, Request } from '../../features/control.ts'
import { withLargeReturns } from '../../protocol/control/large-returns.ts'
import type { JobView, TargetView } from '../../protocol/control/views.ts'

export interface Gathered {
  /** Null if nothing matched. */
  job: JobView | null
  /** The last report of each target, in the order that those arrived. */
  targets: TargetView[]
}

/** Bounds the size of the replies, counting each large return before it is fetched. */
async function* bounded(replies: AsyncIterable<Reply>): AsyncIterable<Reply> {
  let jid = ''
  let bytes = 0
  for await (const reply of replies) {
    if (reply.type === 'job') jid = reply.job.jid
    if (reply.type === 'targets')
      for (const { spooled, value } of reply.targets) bytes += spooled?.size ?? value?.length ?? 0
    if (bytes > limits.apiReturnsMaxBytes) {
      throw new MusterError(
        'unavailable',
        `the returns of job ${jid} are over ${limits.apiReturnsMaxBytes / 2 ** 20} MiB in all. The job is not affected: read them one by one from /jobs/${jid}/outcomes.`,
      )
    }
    yield reply
  }
}

export async function gather(control: Control, request: Request, signal: AbortSignal): Promise<Gathered> {
  let job: JobView | null = null
  const targets = new Map<string, TargetView>()
  for await (const reply of withLargeReturns((query) => control(query, signal), bounded(control(request, signal)))) {
    if (reply.type === 'job') job = reply.job
    if (reply.type !== 'targets') continue
    for (const target of reply.targets) {
      targets.delete(target.id)
      targets.set(target.id, target)
    }
  }
  return { job, targets: [...targets.values()] }
}
