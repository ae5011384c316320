// A return that is too large for a report comes on a request of its own, one at a time.

import { MusterError } from '../../base/errors.ts'
import type { FleetReply, FleetReplyOf, FleetRequestOf } from './fleet-requests.ts'
import type { Tagged } from './rpc.ts'
import type { TargetView } from './views.ts'

type AskFiles = (request: FleetRequestOf<'files'>) => AsyncIterable<Tagged>

function isOf<Type extends FleetReply['type']>(reply: Tagged, type: Type): reply is FleetReplyOf<Type> {
  return reply.type === type
}

/** The replies about a job, with each large return fetched and put in the place of its placeholder. */
export async function* withLargeReturns<Reply extends Tagged>(
  ask: AskFiles,
  replies: AsyncIterable<Reply>,
  maxBytes?: number,
): AsyncIterable<Reply | FleetReplyOf<'targets'>> {
  const whole = fetcher(ask, maxBytes)
  let jid = ''
  const fetched = new Set<string>()
  for await (const reply of replies) {
    if (isOf(reply, 'job')) jid = reply.job.jid
    if (!isOf(reply, 'targets')) {
      yield reply
      continue
    }
    // A target may be sent again, and its placeholder must not then replace the fetched return.
    const targets = reply.targets.filter(({ id }) => !fetched.has(id))
    let from = 0
    for (const [at, target] of targets.entries()) {
      if (!target.spooled || fetched.has(target.id)) continue
      fetched.add(target.id)
      if (at > from) yield { type: 'targets', targets: targets.slice(from, at) }
      yield { type: 'targets', targets: [await whole(jid, target)] }
      from = at + 1
    }
    if (from === 0 || from < targets.length) yield { type: 'targets', targets: targets.slice(from) }
  }
}

/** Makes a function that fetches a target's large return. `maxBytes` bounds the total that it fetches. */
export function fetcher(ask: AskFiles, maxBytes = Number.POSITIVE_INFINITY) {
  let bytes = 0
  return async (jid: string, target: TargetView): Promise<TargetView> => {
    if (!target.spooled) return target
    if (bytes + target.spooled.size > maxBytes)
      return unshown(target, `the returns together are past ${maxBytes} bytes`)
    bytes += target.spooled.size
    return fetchWhole(ask, jid, target, target.spooled.size)
  }
}

/** A return that cannot be fetched must not pass for a success. */
function unshown(target: TargetView, cause: string): TargetView {
  const reason = `the job ended ${target.outcome}, but its large return cannot be shown: ${cause}`
  return { ...target, outcome: 'failed', reason }
}

async function fetchWhole(ask: AskFiles, jid: string, target: TargetView, size: number): Promise<TargetView> {
  const value = new Uint8Array(size)
  let length = 0
  try {
    for await (const reply of ask({ type: 'files', query: { type: 'result', jid, id: target.id } })) {
      if (!isOf(reply, 'bytes')) continue
      value.set(reply.bytes, length)
      length += reply.bytes.length
    }
    return length === size ? { ...target, value } : target
  } catch (error) {
    if (!(error instanceof MusterError)) throw error
    return unshown(target, error.message)
  }
}

/** Fits a frame of the control socket and of a link alike. */
const PART_BYTES = 2 * 1024 * 1024

export async function* inParts(replies: AsyncIterable<FleetReply>, maxBytes: number): AsyncIterable<FleetReply> {
  for await (const reply of replies) {
    if (reply.type !== 'value' || reply.value.length <= maxBytes) yield reply
    else {
      const { value } = reply
      for (let at = 0; at < value.length; at += PART_BYTES) {
        const isLast = at + PART_BYTES >= value.length
        const whole = isLast ? { ...reply, value: new Uint8Array() } : null
        yield { type: 'part', bytes: value.subarray(at, at + PART_BYTES), whole }
      }
    }
  }
}

/** Undoes `inParts`, one reply at a time. Gives nothing for a part that is not the last. */
export function joiner(): (reply: FleetReply) => FleetReply[] {
  const parts: FleetReplyOf<'part'>['bytes'][] = []
  return (reply) => {
    if (reply.type !== 'part') return [reply]
    parts.push(reply.bytes)
    return reply.whole ? [{ ...reply.whole, value: Buffer.concat(parts.splice(0)) }] : []
  }
}
