// A return that is too large for a report comes on a request of its own, one at a time.
import type { Reply, Request, TargetView } from './control.ts'
import { MusterError } from './errors.ts'

type Ask = (request: Request) => AsyncIterable<Reply>

/** The replies about a job, with each large return in the place of the words that stand for it. */
export async function* withLargeReturns(ask: Ask, replies: AsyncIterable<Reply>): AsyncIterable<Reply> {
  let jid = ''
  const fetched = new Set<string>()
  for await (const reply of replies) {
    if (reply.type === 'job') jid = reply.job.jid
    if (reply.type !== 'targets') {
      yield reply
      continue
    }
    // A target may be sent again, and its words must not then replace its return.
    const targets = reply.targets.filter(({ id }) => !fetched.has(id))
    let from = 0
    for (const [at, target] of targets.entries()) {
      if (!target.spooled || fetched.has(target.id)) continue
      fetched.add(target.id)
      if (at > from) yield { type: 'targets', targets: targets.slice(from, at) }
      yield { type: 'targets', targets: [await whole(ask, jid, target, target.spooled.size)] }
      from = at + 1
    }
    if (from === 0 || from < targets.length) yield { type: 'targets', targets: targets.slice(from) }
  }
}

/** A return that cannot be had must not pass for a success. */
async function whole(ask: Ask, jid: string, target: TargetView, size: number): Promise<TargetView> {
  const value = new Uint8Array(size)
  let length = 0
  try {
    for await (const reply of ask({ type: 'files', query: { type: 'result', jid, id: target.id } })) {
      if (reply.type !== 'bytes') continue
      value.set(reply.bytes, length)
      length += reply.bytes.length
    }
    return length === size ? { ...target, value } : target
  } catch (error) {
    if (!(error instanceof MusterError)) throw error
    const reason = `the job ended ${target.outcome}, but its large return cannot be shown: ${error.message}`
    return { ...target, outcome: 'failed', reason }
  }
}
