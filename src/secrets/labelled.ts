// The arguments that are secrets by what another argument calls them, as X is in `grains.setval api_token X`.

import { readWord, splitKeyword } from '../render/word.ts'
import type { Value } from '../value/value.ts'
import { kindOf, type NameKind } from './names.ts'

/** A word's value is its text, after `NAME=` if it has that. */
export interface Argument {
  name: string | undefined
  value: Value
}

/** Functions whose first argument names an entry, and whose others are its value. Plug-ins' functions count too. */
const SETTER = /^(?:\w+\.(?:set\w*|put)|grains\.(?:append|remove|equals))$/
/** Functions whose arguments include another function and its arguments. */
const CALLS_ANOTHER = /^(?:publish\.\w+|saltutil\.cmd\w*|schedule\.(?:add|modify)|state\.single|test\.cross_test)$/
const LABEL = /^(?:sdb:\/\/[\w./:-]+|[\w.:-]+)$/
export const VALUE_NAMES = ['val', 'value']

export function argumentOf(word: string): Argument {
  const [name, value = word] = splitKeyword(word) ?? []
  return { name, value }
}

/** A parameter named `key` usually names an entry, and so is no secret. */
export function kindOfParameter(name: string, keys: readonly string[]): NameKind {
  return /^keys?$/.test(name) ? 'plain' : kindOf(name, keys)
}

/** The arguments that hold a secret's value, each with the kind of the name that labels it. */
export function labelledIn(fun: string, given: Argument[], keys: readonly string[]): Map<Argument, NameKind> {
  const isSetter = SETTER.test(fun)
  const named = (wanted: string) => given.find(({ name }) => name === wanted)
  const placed = given.filter(({ name }) => name === undefined)
  const first = isSetter ? placed[0] : fun === 'state.single' ? placed.at(-1) : undefined
  const label = named('key') ?? named('name') ?? first
  const others = given.filter((each) => each !== label && each.name !== 'delimiter')
  if (isSetter && kindOf(fun.slice(fun.indexOf('.')), keys) === 'secret')
    return new Map((others.length > 0 ? others : given).map((each) => [each, 'secret']))

  const values = isSetter ? others : others.filter(({ name = '' }) => VALUE_NAMES.includes(name))
  const text = values.length > 0 && typeof label?.value === 'string' ? label.value.replace(/^(['"])(.*)\1$/, '$2') : ''
  const kind = LABEL.test(text) ? kindOfParameter(text, keys) : 'plain'
  return new Map(kind === 'secret' || kind === 'weak' ? values.map((each) => [each, kind]) : [])
}

/** As `labelledIn`, for the inner call that this one has another host or a schedule make. */
export function labelledWithin(fun: string, given: Argument[], keys: readonly string[]): [Argument, NameKind][] {
  const inner = CALLS_ANOTHER.test(fun) && given.find(({ value }) => typeof value === 'string' && SETTER.test(value))
  if (!inner) return []
  return given.flatMap(({ value }) => {
    const list = typeof value !== 'string' ? value : value.startsWith('[') ? readWord(value) : value.split(',')
    if (!Array.isArray(list) || list.length < 2) return []
    const passed = list.map((item) => (typeof item === 'string' ? argumentOf(item) : { name: undefined, value: item }))
    return [...labelledIn(String(inner.value), passed, keys)]
  })
}
