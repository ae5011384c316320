// From one call in a body, which Salt calls a lowstate, to what a master is asked.

import { parseDurationMs } from '../../base/duration.ts'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { nearest } from '../../base/nearest.ts'
import { flag, listOf, oneOf, type Param, text } from '../../functions/params.ts'
import { parseAmount, parseCount } from '../../protocol/amount.ts'
import { type Call, type Rollout, type Submission, TARGET_TYPES, type Target } from '../../protocol/job.ts'
import { readWord, splitKeyword } from '../../render/word.ts'
import { encodeValue } from '../../value/codec.ts'
import { str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'

/** For a runner or a wheel function, any other field is a keyword argument. */
const OWN_FIELDS = 'client fun arg args kwarg username password eauth token timeout full_return print_event'.split(' ')

/** These are refused, since ignoring one would run the job differently from what was asked. */
const REFUSED_FIELDS = ['module_executors', 'executor_opts', 'jid']

/** The fields that say where and how a job runs. */
const JOB_FIELDS = `tgt tgt_type expr_form delimiter site fun arg kwarg timeout deliver_within ret subset
  batch batch_per_site batch_wait canary max_fail failhard lost_wait`.split(/\s+/)

/** If these were ignored outside `kwarg`, `state.apply` would apply everything, for real. */
const STATE_KEYWORDS = ['test', 'mods', 'pillar']

function wrong(problem: string): MusterError {
  return new MusterError('usage', problem)
}

/** A body is a list of calls, or one. */
export function readLowstates(body: Value): Dict[] {
  const calls = Array.isArray(body) ? body : [body]
  if (calls.length > limits.apiCallsMax) throw wrong(`a body may hold at most ${limits.apiCallsMax} calls.`)
  if (calls.length > 0 && calls.every(isDict)) return calls
  throw wrong('the body must be a list of calls, such as [{"client": "local", "tgt": "*", "fun": "test.ping"}].')
}

/** Null is the same as absent. */
export function field<T>(low: Dict, name: string, type: Param<T>): T | undefined {
  const value = low.get(name) ?? null
  if (value === null) return undefined
  const read = type.read(value)
  if (read) return read.value
  throw wrong(`${name} must be ${type.expects}.`)
}

function parsed<T>(low: Dict, name: string, parse: (text: string, what: string) => T): T | null {
  const given = field(low, name, text())
  return given === undefined ? null : parse(given, name)
}

function listed(value: Value | undefined): Value[] {
  return Array.isArray(value) ? value : value === undefined || value === null ? [] : [value]
}

function readKwarg(low: Dict): Dict {
  const given = low.get('kwarg') ?? new Map()
  // A form can carry only text, so text is parsed.
  const kwarg = typeof given === 'string' ? readWord(given) : given
  if (isDict(kwarg)) return kwarg
  throw wrong('kwarg must be a map of keywords to values.')
}

/** An argument that `isWord` chooses is read as on a command line. The others keep their types. */
function toCall(fun: Value | undefined, given: Value[], kwarg: Dict, isWord: (text: string) => boolean): Call {
  if (typeof fun !== 'string' || !/^[^\s,]{1,200}$/.test(fun))
    throw wrong('fun must name a function, such as test.ping.')
  const words: string[] = []
  const places: Value[] = []
  const args: Value[] = []
  const kwargs: Dict = new Map()
  for (const item of given) {
    if (typeof item === 'string' && isWord(item)) {
      words.push(item)
      places.push(BigInt(args.length))
    } else if (isDict(item) && item.get('__kwarg__') === true) for (const [key, value] of item) kwargs.set(key, value)
    else args.push(item)
  }
  for (const [key, value] of kwarg) kwargs.set(key, value)
  kwargs.delete('__kwarg__')
  return { fun, words, unparsed: [], typed: encodeValue([args, kwargs, places]) }
}

/** As in Salt, a runner parses every text argument as a command-line word. */
export function readMasterCall(low: Dict): Call {
  const others = [...low].filter(([name, value]) => value !== null && !OWN_FIELDS.includes(str(name)))
  const args = [...listed(low.get('arg')), ...listed(low.get('args'))]
  return toCall(low.get('fun'), args, new Map([...others, ...readKwarg(low)]), () => true)
}

/** As in Salt, a minion parses only KEY=VALUE arguments as command-line words. */
function readCalls(low: Dict): Call[] {
  const isKeyword = (word: string): boolean => splitKeyword(word) !== null
  const [fun, arg, kwarg] = [low.get('fun'), listed(low.get('arg')), readKwarg(low)]
  if (!Array.isArray(fun)) return [toCall(fun, arg, kwarg, isKeyword)]
  if (fun.length === 0 || kwarg.size > 0 || (arg.length > 0 && arg.length !== fun.length))
    throw wrong('where fun is a list, arg must hold a list of arguments for each function, and there is no kwarg.')
  return fun.map((name, index) => toCall(name, listed(arg[index]), kwarg, isKeyword))
}

function readTarget(low: Dict): Target {
  const types = oneOf(...TARGET_TYPES)
  const tgt = low.get('tgt')
  const type = field(low, 'tgt_type', types) ?? field(low, 'expr_form', types) ?? (Array.isArray(tgt) ? 'list' : 'glob')
  if (Array.isArray(tgt) && type !== 'list') throw wrong(`tgt may be a list only where tgt_type is list, not ${type}.`)
  const expression = Array.isArray(tgt) ? field(low, 'tgt', listOf(text()))?.join() : field(low, 'tgt', text())
  if (!expression) throw wrong("tgt is missing. Give a target, such as 'web*'.")
  return {
    type,
    expression,
    delimiter: field(low, 'delimiter', text()) || ':',
    site: field(low, 'site', text()) ?? null,
  }
}

function readRollout(low: Dict): Rollout | null {
  const maxFail = parsed(low, 'max_fail', (amount, what) => parseAmount(amount, what, 0))
  const rollout = {
    window: parsed(low, 'batch', parseAmount),
    siteWindow: parsed(low, 'batch_per_site', parseAmount),
    waitMs: parsed(low, 'batch_wait', parseDurationMs) ?? 0,
    canary: parsed(low, 'canary', parseCount) ?? 0,
    maxFail: field(low, 'failhard', flag()) ? { size: 0, percent: false } : maxFail,
    lostWaitMs: parsed(low, 'lost_wait', parseDurationMs) ?? limits.lostWaitMs,
  }
  if (rollout.window || rollout.siteWindow || rollout.canary > 0) return rollout
  if (maxFail) throw wrong('max_fail can stop only a rollout. Give batch too, or every target starts at once.')
  return null
}

/** Salt's clients send many fields that mean nothing here, so only one that looks like a mistake is refused. */
function refuseMistakes(low: Dict): void {
  for (const [key, value] of low) {
    const name = str(key)
    if (JOB_FIELDS.includes(name) || !isTruthy(value)) continue
    if (STATE_KEYWORDS.includes(name) || name.startsWith('kwarg['))
      throw wrong(`a job has no field ${name}. Give a function's keyword in kwarg, or as KEY=VALUE in arg.`)
    const meant = name.length > 3 && nearest(name.replace(/\[.*/s, ''), JOB_FIELDS)
    if (meant) throw wrong(`a job has no field ${name}. Did you mean ${meant}?`)
  }
}

export function readSubmission(low: Dict): Submission {
  refuseMistakes(low)
  const refused = REFUSED_FIELDS.find((name) => low.get(name))
  if (refused) throw wrong(`muster cannot honour ${refused}. Leave it out.`)
  const returners = field(low, 'ret', listOf(text()))?.filter(Boolean) ?? []
  return {
    target: readTarget(low),
    calls: readCalls(low),
    timeoutMs: parsed(low, 'timeout', parseDurationMs) || null,
    deliverWithinMs: parsed(low, 'deliver_within', parseDurationMs) || null,
    rollout: readRollout(low),
    subset: parsed(low, 'subset', (count, what) => parseCount(count, what, 1)),
    safeLimit: null,
    safeWindow: null,
    ...(returners.length > 0 && { returners }),
  }
}

export function readRetryChoices(body: Value): { includeLost: boolean; again: boolean } {
  if (!isDict(body) || [...body.keys()].some((name) => name !== 'include_lost' && name !== 'again'))
    throw wrong('a retry takes only include_lost and again, as in {"include_lost": true}.')
  return { includeLost: field(body, 'include_lost', flag()) ?? false, again: field(body, 'again', flag()) ?? false }
}
