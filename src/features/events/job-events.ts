// A job's events, in Salt's shapes. The log holds only pointers to them.

import { typedArguments } from '../../functions/bind.ts'
import type { TargetView } from '../../protocol/control/views.ts'
import type { JobPointer } from '../../protocol/events.ts'
import type { Job, Row } from '../../protocol/history.ts'
import type { Call } from '../../protocol/job.ts'
import { readValue } from '../../protocol/returns.ts'
import { readWord, splitKeyword } from '../../render/word.ts'
import { type Dict, isDict, toDict, type Value } from '../../value/value.ts'

/** `published` is Salt's older event, whose tag is the bare jid. */
export type JobEvent = { tag: string } & (
  | { kind: 'published' | 'new'; id: null }
  | { kind: 'ret' | 'noret'; id: string }
)

/** Points only to the issuer's final rows, since a result that another master received is stored twice. */
export function pointerTo({ jid, issuer }: Job, isNew: boolean, rows: Row[]): JobPointer | undefined {
  const pointer: JobPointer = { type: 'job', jid, owner: issuer, isNew, returned: [], silent: [] }
  for (const { id, open, revision, outcome } of rows) {
    if (!open && revision > 0) pointer[outcome === 'ok' || outcome === 'failed' ? 'returned' : 'silent'].push(id)
  }
  return isNew || pointer.returned.length + pointer.silent.length > 0 ? pointer : undefined
}

export function eventsOf({ jid, isNew, returned, silent }: JobPointer): JobEvent[] {
  const opening: JobEvent[] = [
    { kind: 'published', tag: jid, id: null },
    { kind: 'new', tag: `salt/job/${jid}/new`, id: null },
  ]
  return [
    ...(isNew ? opening : []),
    ...returned.map((id): JobEvent => ({ kind: 'ret', tag: `salt/job/${jid}/ret/${id}`, id })),
    ...silent.map((id): JobEvent => ({ kind: 'noret', tag: `muster/job/${jid}/noret/${id}`, id })),
  ]
}

/** A call's arguments, parsed as Salt would: only a minion knows their types. `marked` adds Salt's `__kwarg__`. */
export function argumentsOf(call: Call, marked: boolean): Value[] {
  const [typedArgs, typedKwargs] = typedArguments(call)
  const args: Value[] = []
  const kwargs: Dict = new Map()
  for (const word of call.words) {
    const keyword = splitKeyword(word)
    if (keyword) kwargs.set(keyword[0], readWord(keyword[1]))
    else args.push(readWord(word))
  }
  const keywords: Dict = new Map([...(marked ? toDict({ __kwarg__: true }) : []), ...kwargs, ...typedKwargs])
  return [...args, ...typedArgs, ...(kwargs.size + typedKwargs.size > 0 ? [keywords] : [])]
}

/** For a compound command, `fun` and `arg` are lists. Arguments that cannot be decoded show as empty. */
function callsOf({ calls }: Job, marked: boolean): { fun: Value; arg: Value } {
  const args = calls.map((call) => {
    try {
      return argumentsOf(call, marked)
    } catch {
      return []
    }
  })
  const funs = calls.map(({ fun }) => fun)
  return calls.length === 1 ? { fun: funs[0] ?? '', arg: args[0] ?? [] } : { fun: funs, arg: args }
}

export function newData(job: Job, rows: Pick<Row, 'id' | 'key'>[]): Dict {
  const { jid, target, user } = job
  return toDict({
    jid,
    tgt_type: target.type,
    tgt: target.type === 'list' ? target.expression.split(',').map((id) => id.trim()) : target.expression,
    user,
    ...callsOf(job, true),
    minions: rows.flatMap(({ id, key }) => (key === null ? [] : id)),
    missing: rows.flatMap(({ id, key }) => (key === null ? id : [])),
  })
}

const STATE_RUN = /^state\.(apply|highstate|sls|sls_id|single|high|top|test|template|template_str)$/

export function returnData(job: Job, { id, outcome, value, retcode }: TargetView): Dict {
  const { fun, arg } = callsOf(job, false)
  const returned = readValue(value)
  const isStateRun = typeof fun === 'string' && STATE_RUN.test(fun) && (isDict(returned) || Array.isArray(returned))
  return toDict({
    cmd: '_return',
    id,
    success: outcome === 'ok',
    return: returned,
    retcode,
    jid: job.jid,
    fun,
    fun_args: arg,
    user: job.user,
    ...(isStateRun && { out: 'highstate' }),
  })
}

export function noReturnData(job: Job, { id, outcome, reason }: TargetView): Dict {
  return toDict({ id, jid: job.jid, fun: callsOf(job, false).fun, user: job.user, outcome, reason })
}
