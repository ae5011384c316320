// Jobs and runners that a minion asks a master for, under the `peer` and `peer_run` rules.

import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { inIdOrder } from '../../base/order.ts'
import { oneOf, param, text } from '../../functions/params.ts'
import { withLargeReturns } from '../../protocol/control/large-returns.ts'
import type { TargetView } from '../../protocol/control/views.ts'
import { type Call, TARGET_TYPES, type Target } from '../../protocol/job.ts'
import { returnOrPlaceholder } from '../../protocol/returns.ts'
import { readWord } from '../../render/word.ts'
import { decodeValue, encodeValue } from '../../value/codec.ts'
import { str } from '../../value/python-text.ts'
import type { Dict, Value } from '../../value/value.ts'
import type { FunctionContext } from '../context.ts'

export const targetParam = () =>
  param('a target', true, (value) => (Array.isArray(value) ? value.map(str).join(',') : text().read(value)?.value))

export const targetType = oneOf(...TARGET_TYPES).default('glob')

/** `[a, b]` is a list of arguments. Any other word is one argument, commas and all. */
export const argumentList = param<Value[]>('a list of arguments, or one', true, (value) => {
  const read = typeof value === 'string' && value.startsWith('[') ? readWord(value) : value
  if (Array.isArray(read)) return read
  return value === null ? [] : [value]
}).default([])

/** Text arguments are sent as words, so that the callee parses them by its parameters' types. */
export function toCall(fun: string, args: Value[], kwargs: Dict = new Map()): Call {
  const words = args.every((arg) => typeof arg === 'string') ? args : []
  return { fun, words, unparsed: [], typed: encodeValue([args.slice(words.length), kwargs]) }
}

export interface Answer extends Pick<TargetView, 'id' | 'outcome' | 'reason'> {
  jid: string
  /** The return, or the text that says why there is none. */
  ret: Value
  retcode: number
}

interface Question {
  tgt: string
  tgt_type: Target['type']
  timeout: number | undefined
}

/** One answer for every target. The calling function fails unless all are `ok`. */
export async function askFleet(
  { tgt, tgt_type, timeout }: Question,
  call: Call,
  context: Pick<FunctionContext, 'askMaster' | 'user' | 'fail'>,
): Promise<Answer[]> {
  const submission = {
    target: { type: tgt_type, expression: tgt, delimiter: ':', site: null },
    calls: [call],
    timeoutMs: timeout === undefined ? null : Math.round(timeout * 1000),
    deliverWithinMs: null,
    rollout: null,
    subset: null,
    safeLimit: null,
    safeWindow: null,
  }
  let jid = ''
  const targets = new Map<string, TargetView>()
  const replies = context.askMaster({
    type: 'exec',
    submission,
    user: context.user,
    detach: false,
    stream: false,
    whole: true,
  })
  for await (const reply of withLargeReturns(context.askMaster, replies, limits.largeResultMaxBytes)) {
    if (reply.type === 'job') jid = reply.job.jid
    if (reply.type === 'targets') for (const target of reply.targets) targets.set(target.id, target)
  }
  const answers = [...targets.values()].map((target) => {
    const { id, outcome, reason, retcode } = target
    const ret = returnOrPlaceholder(target)
    return { id, jid, outcome, reason, ret, retcode: outcome === 'ok' ? 0 : retcode || 1 }
  })
  const bad = answers.filter(({ outcome }) => outcome !== 'ok').length
  if (bad > 0) context.fail(`${bad} of ${answers.length} targets of job ${jid} are not ok`)
  return answers.sort(inIdOrder)
}

export async function askRunner(call: Call, context: FunctionContext): Promise<Value> {
  for await (const reply of context.askMaster({ type: 'run', call, user: context.user })) {
    if (reply.type !== 'value') continue
    if (reply.retcode !== 0) context.fail(`the runner ${call.fun} failed`, reply.retcode)
    return decodeValue(reply.value)
  }
  throw new MusterError('failed', `The master gave no result for the runner ${call.fun}.`)
}
