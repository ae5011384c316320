// From a past job back to the run form.

import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { legibleShellWord } from '../../base/shell-word.ts'
import type { Access } from '../../features/access/access.ts'
import { argumentsInOrder } from '../../functions/bind.ts'
import type { Signature } from '../../functions/declare.ts'
import { formatAmount } from '../../protocol/amount.ts'
import { bareCall } from '../../protocol/calls.ts'
import type { JobView } from '../../protocol/control/views.ts'
import type { Amount, Call } from '../../protocol/job.ts'
import { readWord, splitKeyword } from '../../render/word.ts'
import { dumpJson } from '../../value/json.ts'
import { repr, str } from '../../value/python-text.ts'
import type { Value } from '../../value/value.ts'
import { declarationOf } from './run-form.ts'
import type { Again, RunForm } from './wire.ts'

const lacks = (what: string) =>
  new MusterError('usage', `This job has ${what}, which the form cannot hold. Run it from the command line.`)

/** The job as a run form, or the obstacle if no form would run exactly the same job. */
export async function againOf(job: JobView, { rights, functions }: Access): Promise<Again> {
  try {
    const [call, ...others] = job.calls
    if (!call || others.length > 0) throw lacks('several functions')
    const words = wordsOf(call, await declarationOf(functions, call.fun))
    const formOf = ({ fun, words }: Call): RunForm => ({ ...fieldsOf(job), fun, args: words.map(typed).join(' ') })
    const same = { ...bareCall(call.fun), words }
    const real = withoutTest(same)
    return { form: formOf(same), forReal: real && rights.mayCall('minion', real) ? formOf(real) : null }
  } catch (error) {
    if (error instanceof MusterError) return { obstacle: error.message }
    throw error
  }
}

/** The call without its `test=True`, or null if it is no test run. */
function withoutTest(call: Call): Call | null {
  const words = call.words.filter((word) => !asksForTest(word))
  if (call.fun === 'state.test') return { ...call, fun: 'state.apply', words }
  return words.length < call.words.length ? { ...call, words } : null
}

function asksForTest(word: string): boolean {
  const [key, value = ''] = splitKeyword(word) ?? []
  return key === 'test' && readWord(value) === true
}

function fieldsOf({ target, rollout, terms }: JobView): Omit<RunForm, 'fun' | 'args'> {
  if (target.delimiter !== ':') throw lacks('a delimiter of its own')
  if (/[\r\n]/.test(target.expression)) throw lacks('a target of several lines')
  if (terms?.returners?.length) throw lacks('returners of its own')
  if (rollout && rollout.lostWaitMs !== limits.lostWaitMs) throw lacks('a wait for lost hosts')
  if (rollout?.mayFail?.length || rollout?.falseFails) throw lacks("an orchestration's rules for failures")
  const amount = (given: Amount | null | undefined): string => (given ? formatAmount(given) : '')
  return {
    targetType: target.type,
    target: target.expression,
    site: target.site ?? '',
    timeout: exactDuration(terms?.timeoutMs),
    deliverWithin: exactDuration(terms?.deliverWithinMs),
    batch: amount(rollout?.window),
    siteBatch: amount(rollout?.siteWindow),
    batchWait: exactDuration(rollout?.waitMs),
    canary: rollout?.canary ? String(rollout.canary) : '',
    maxFail: amount(rollout?.maxFail),
  }
}

function exactDuration(ms: number | null | undefined): string {
  if (!ms) return ''
  const units = [
    ['h', 3_600_000],
    ['m', 60_000],
    ['s', 1000],
  ] as const
  const [unit, size] = units.find(([, each]) => ms % each === 0) ?? ['ms', 1]
  return `${ms / size}${unit}`
}

/** Arguments that came as values, from the API or a reactor, become words that are read as the same values. */
function wordsOf(call: Call, declaration: Signature | undefined): string[] {
  if (call.unparsed.length > 0) throw lacks('arguments under --no-parse')
  const [listed, kwargs] = argumentsInOrder(call)
  const params = declaration?.params ?? {}
  const slots = Object.values(params)
  const positional = listed.map((given, at) => {
    if ('word' in given) return given.word
    const word = wordOf(given.value, slots[at]?.verbatim)
    if (splitKeyword(word)) throw lacks('an argument that would be read as a keyword')
    return word
  })
  const keywords = [...kwargs].map(([key, value]) => {
    const word = `${str(key)}=${wordOf(value, params[str(key)]?.verbatim)}`
    if (splitKeyword(word)?.[0] !== key) throw lacks(`a value of ${str(key)} that is no single word`)
    return word
  })
  return [...positional, ...keywords]
}

function wordOf(value: Value, verbatim = false): string {
  if (verbatim && typeof value === 'string' && value !== 'None') return value
  const fits = (word: string): boolean => repr(readWord(word)) === repr(value)
  const word = verbatim ? undefined : [str(value), dumpJson(value, { strict: true })].find(fits)
  if (word === undefined) throw lacks('an argument that cannot be written as a word')
  return word
}

/** A one-line input drops newlines, so a word that has one is written as `$'…'`. */
function typed(word: string): string {
  if (/[\r\n]/.test(word)) return `$'${word.replace(/[\\']/g, '\\$&').replaceAll('\n', '\\n').replaceAll('\r', '\\r')}'`
  return legibleShellWord(word)
}
