// Binds a call's arguments to a function's parameters.

import { MusterError } from '../base/errors.ts'
import type { Call } from '../protocol/job.ts'
import { readWord, splitKeyword } from '../render/word.ts'
import { decodeValue } from '../value/codec.ts'
import { str } from '../value/python-text.ts'
import { type Dict, isDict, type Value } from '../value/value.ts'
import { type Arguments, type Params, type Signature, usage } from './declare.ts'
import type { Param } from './params.ts'

/** A word is parsed only once its parameter is known. `strayKey` marks a KEY=VALUE whose KEY the function lacks. */
type Given = { word: string; strayKey?: string } | { value: Value }

interface Sorted {
  positional: Given[]
  named: Map<string, Given>
}

/** Throws a usage error that names the function and the argument at fault. */
export function bindCall(signature: Signature, call: Call): Arguments<Params> {
  const sorted: Sorted = { positional: [], named: new Map() }
  const [listed, kwargs] = argumentsInOrder(call)
  for (const given of listed) {
    const [key, text] = ('word' in given && splitKeyword(given.word)) || []
    if (key === undefined || text === undefined) sorted.positional.push(given)
    else if (!takes(signature, key)) sorted.positional.push({ ...given, strayKey: key })
    else sorted.named.set(key, call.unparsed.includes(key) ? { value: text } : { word: text })
  }
  return bind(signature, sorted, [], kwargs)
}

/** Words come before typed arguments, unless the call records each word's position among them. */
export function argumentsInOrder(call: Call): [({ word: string } | { value: Value })[], Dict] {
  const [args, kwargs, places] = decodeTyped(call)
  const words = call.words.map((word, index) => ({ place: places[index] ?? 0, given: { word } }))
  const values = args.map((value, place) => ({ place, given: { value } }))
  return [[...words, ...values].sort((a, b) => a.place - b.place).map(({ given }) => given), kwargs]
}

/** As `bindCall`, for arguments that are values already. */
export function bindValues(signature: Signature, args: Value[], kwargs: Dict): Arguments<Params> {
  return bind(signature, { positional: [], named: new Map() }, args, kwargs)
}

export function typedArguments(call: Call): [Value[], Dict] {
  const [args, kwargs] = decodeTyped(call)
  return [args, kwargs]
}

function decodeTyped({ fun, typed }: Call): [args: Value[], kwargs: Dict, places: number[]] {
  if (!typed) return [[], new Map(), []]
  const pair = decodeValue(typed)
  const [args, kwargs, places] = Array.isArray(pair) ? pair : []
  const numbers = Array.isArray(places) ? places.map((place) => (typeof place === 'bigint' ? Number(place) : 0)) : []
  if (Array.isArray(args) && isDict(kwargs)) return [args, kwargs, numbers]
  throw new MusterError('usage', `${fun}: its arguments are not a list and a dict.`)
}

function byKind({ params }: Signature, kind: Param<unknown>['kind']): string[] {
  return Object.keys(params).filter((key) => params[key]?.kind === kind)
}

function isNamed({ params }: Signature, key: string): boolean {
  return Object.hasOwn(params, key) && (params[key]?.kind === 'required' || params[key]?.kind === 'optional')
}

export function takes(signature: Signature, key: string): boolean {
  return isNamed(signature, key) || byKind(signature, 'keywords').length > 0
}

function misuse(signature: Signature, problem: string): MusterError {
  const full = usage(signature)
  const hint = full.length <= 100 ? `Usage: ${full}` : `See: sys.doc ${signature.name}`
  return new MusterError('usage', `${signature.name} ${problem}. ${hint}`)
}

function bind(signature: Signature, { positional, named }: Sorted, args: Value[], kwargs: Dict): Arguments<Params> {
  positional.push(...args.map((value) => ({ value })))
  for (const [key, value] of kwargs) {
    if (!takes(signature, str(key))) throw misuse(signature, `has no parameter '${str(key)}'`)
    named.set(str(key), { value })
  }
  const surplus = positional.length > 0 ? placePositional(signature, positional, named) : []

  const gather = (key: string, param: Param<unknown>): Value | undefined => {
    if (param.kind === 'rest') return surplus.map((given) => read(param, key, given))
    if (param.kind === 'keywords') {
      const others = [...named].filter(([name]) => !isNamed(signature, name))
      return new Map(others.map(([name, given]) => [name, read(param, name, given)]))
    }
    const given = named.get(key)
    if (!given && param.kind === 'required') throw misuse(signature, `needs the argument '${key}'`)
    return given && read(param, key, given)
  }
  const bound: Arguments<Params> = {}
  for (const [key, param] of Object.entries(signature.params)) {
    const fitted = param.read(gather(key, param))
    // The value stays out of the message, since it may be a secret.
    if (!fitted) throw misuse(signature, `needs '${key}' to be ${param.expects}`)
    bound[key] = fitted.value
  }
  return bound
}

/** Names the positional arguments, and returns those that are left for the variadic parameter. */
function placePositional(signature: Signature, positional: Given[], named: Map<string, Given>): Given[] {
  const keys = Object.keys(signature.params)
  const [restKey] = byKind(signature, 'rest')
  const slots = keys.slice(0, restKey ? keys.indexOf(restKey) : undefined).filter((key) => isNamed(signature, key))
  const strayKeyOf = (given: Given) => ('strayKey' in given ? given.strayKey : undefined)

  if (!restKey) {
    const strays = positional.flatMap((given) => strayKeyOf(given) ?? [])
    const unfilled = byKind(signature, 'required').filter((key) => !named.has(key)).length
    const unwanted = strays[Math.max(0, unfilled - (positional.length - strays.length))]
    if (unwanted) throw misuse(signature, `has no parameter '${unwanted}'`)
    if (positional.length > slots.length) {
      throw misuse(signature, `takes at most ${slots.length} arguments, and got ${positional.length}`)
    }
  }
  for (const [index, key] of slots.entries()) {
    const given = positional[index]
    if (!given) break
    const stray = strayKeyOf(given)
    if (stray && signature.params[key]?.kind !== 'required') throw misuse(signature, `has no parameter '${stray}'`)
    if (named.has(key)) throw misuse(signature, `got '${key}' twice`)
    named.set(key, given)
  }
  return positional.slice(slots.length)
}

function read(param: Param<unknown>, key: string, given: Given): Value {
  if ('value' in given) return given.value
  const { verbatim, isName } = param
  if (!verbatim) return readWord(given.word, isName && ((keys, ...place) => isName([key, ...keys], ...place)))
  // Salt's scripts write `runas=None` for "not given".
  return given.word === 'None' && param.kind === 'optional' && param.fallback === null ? null : given.word
}
