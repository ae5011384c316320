// Runs one state: its arguments, its checks, its plan and its retries.

import { userInfo } from 'node:os'
import { setTimeout } from 'node:timers/promises'
import { MusterError } from '../../base/errors.ts'
import { bindValues } from '../../functions/bind.ts'
import { flag, integer, seconds } from '../../functions/params.ts'
import { str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'
import { exceptionFor, isRefused, kindOfArgument } from '../arguments.ts'
import type { Chunk } from '../compile/chunk.ts'
import type { StateContext, StateFunction } from '../declare.ts'
import { applyPlan, type Plan, previewPlan, steps, unchanged } from '../plan.ts'
import { outcome, type StateResult } from '../result.ts'
import { explain } from '../session.ts'
import { allHold, reasonToSkip, servesGuard } from './guards.ts'
import type { StateFinder } from './plug-ins.ts'
import { checkProvider } from './provider.ts'
import { noteDiff } from './secret-content.ts'

export interface StepResult extends StateResult {
  /** Salt's key for a state that its requisites skipped or held back. */
  __state_ran__?: false
  __parallel__?: true
  /** The watch reaction ran after the function, which Salt numbers as two runs. */
  hasReacted?: true
}

const RETRY = {
  name: 'retry',
  help: '',
  params: {
    attempts: integer().default(2),
    until: flag().default(true),
    interval: seconds().default(30),
    splay: seconds().default(0),
  },
}

/** `watched`: a state that it watches has changed. `listened`: only its reaction is wanted. */
export type Trigger = 'none' | 'watched' | 'listened'

export interface StepInput extends Pick<StateContext, 'session' | 'chunk' | 'required' | 'memory'> {
  trigger: Trigger
  /** The state's plans are reported, and not applied. */
  test: boolean
}

/** Never rejects. */
export async function runStep(input: StepInput, finder: StateFinder): Promise<StepResult> {
  const { chunk, session, test } = input
  try {
    const declaration = await finder.find(chunk)
    const keys = [...chunk.args.keys()].filter((key) => kindOfArgument(declaration, key) === 'stray')
    const strays = new Map([...chunk.args].filter(([key]) => keys.includes(key)))
    const attempt = () => attemptOnce(declaration, input, strays)
    const result = await (isTruthy(chunk.args.get('retry')) && !test ? retrying(attempt, input) : attempt())
    if (chunk.module === 'file' && 'template' in declaration.params && isTruthy(chunk.args.get('template')))
      return result
    const idle = keys.filter((key) => !servesGuard(chunk, key))
    const warnings = idle.map((key) => `'${key}' is not an argument of ${declaration.name}, and has no effect`)
    return warnings.length > 0 ? { ...result, warnings } : result
  } catch (error) {
    return outcome(false, session.host.signal.aborted ? 'The job was stopped' : explain(error))
  }
}

function bindArguments(declaration: StateFunction, chunk: Chunk) {
  for (const [key, value] of chunk.args) {
    if (!isRefused(declaration, key, value) || (key === 'runas' && value === userInfo().username)) continue
    const exception = exceptionFor(declaration, key)
    throw new MusterError('usage', `muster's ${declaration.name} does not support '${key}'${exception}.`)
  }
  if (typeof chunk.args.get('env') === 'string' && kindOfArgument(declaration, 'env') === 'common')
    throw new MusterError('usage', "muster does not support 'env' as the name of an environment. Write saltenv.")
  const hasSlot = (value: Value): boolean =>
    typeof value === 'string'
      ? value.startsWith('__slot__:')
      : (isDict(value) || Array.isArray(value)) && [...value.values()].some(hasSlot)
  if (hasSlot([chunk.name, ...chunk.args.values()]))
    throw new MusterError('usage', 'muster does not support __slot__ arguments.')
  const taken = [...chunk.args].filter(([key]) => kindOfArgument(declaration, key) === 'taken')
  return bindValues(declaration, [], new Map<Value, Value>([['name', chunk.name], ...taken]))
}

async function attemptOnce(declaration: StateFunction, input: StepInput, strays: Dict): Promise<StepResult> {
  const { session, chunk, required, memory, trigger, test } = input
  const cleanUps: (() => Promise<unknown>)[] = []
  const notes: Plan[] = []
  const context: StateContext = {
    session,
    chunk,
    required,
    memory,
    strays,
    assume(fault) {
      if (!test) throw fault
    },
    note: (text) => notes.push(unchanged(text)),
    defer: (cleanUp) => cleanUps.unshift(cleanUp),
  }
  const take = (plan: Plan) =>
    (test ? previewPlan : applyPlan)(notes.length > 0 ? steps([plan, ...notes.splice(0)]) : plan)
  try {
    const skip = await reasonToSkip(context)
    if (skip) return outcome(true, skip)
    await checkProvider(declaration, context)
    const args = bindArguments(declaration, chunk)
    if (trigger === 'listened' && !declaration.react)
      return outcome(false, `${declaration.name} has no reaction, so it cannot listen to another state`)
    const { stillReacts, ...own } =
      trigger === 'listened' ? outcome(true, '') : await take(await declaration.plan(args, context))
    let result: StepResult = own
    noteDiff(chunk, result.changes, session)
    if (
      trigger !== 'none' &&
      declaration.react &&
      (stillReacts || result.changes.size === 0) &&
      result.result !== false
    ) {
      const reaction = await take(await declaration.react(args, context))
      result = { ...reaction, changes: new Map([...result.changes, ...reaction.changes]) }
      if (trigger === 'watched') result.hasReacted = true
    }
    if (test || 'check_cmd' in declaration.params) return result
    const verdict = await allHold('check_cmd', context)
    if (verdict === null) return result
    return { ...result, result: verdict, comment: `check_cmd determined the state ${verdict ? 'succeeded' : 'failed'}` }
  } catch (error) {
    session.host.signal.throwIfAborted()
    return outcome(false, explain(error))
  } finally {
    for (const cleanUp of cleanUps) await cleanUp()
  }
}

async function retrying(attempt: () => Promise<StateResult>, { chunk, session }: StepInput): Promise<StateResult> {
  const written = chunk.args.get('retry')
  const options: Dict = isDict(written) ? written : new Map()
  const { attempts, until, interval, splay } = bindValues(RETRY, [], options)
  const earlier: string[] = []
  let result = await attempt()
  while (result.result !== until && earlier.length + 1 < Number(attempts)) {
    const said = `Returned a result of "${str(result.result)}", with the following comment: "${result.comment}"`
    earlier.push(`Attempt ${earlier.length + 1}: ${said}`)
    const waitMs = (Number(interval) + Math.random() * Number(splay)) * 1000
    await setTimeout(waitMs, undefined, { signal: session.host.signal })
    result = await attempt()
  }
  return { ...result, comment: [...earlier, result.comment].join('\n') }
}
