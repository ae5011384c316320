// Masks the secrets in a call's arguments. Only the target knows the parameters, so this goes by names and shapes.

import type { Call } from '../protocol/job.ts'
import { readWord } from '../render/word.ts'
import { decodeValue, encodeValue } from '../value/codec.ts'
import { str } from '../value/python-text.ts'
import { isDict, type Value } from '../value/value.ts'
import { maskByKey, maskInText } from './find.ts'
import { type Argument, argumentOf, kindOfParameter, labelledIn, labelledWithin, VALUE_NAMES } from './labelled.ts'
import type { Masker } from './masker.ts'
import { isSecretUnder, kindOf, type NameKind } from './names.ts'
import { MASK } from './spans.ts'

/** The functions that take a secret by position, or under a name that does not say so. */
const SECRET_PARAMETERS: Record<string, { place?: number; names: string[] }> = {
  'nacl.enc': { place: 0, names: ['data', 'sk'] },
  'nacl.dec': { names: ['sk'] },
  'shadow.gen_password': { place: 0, names: [] },
}

export interface MaskedCall {
  /** The call as it is stored and shown. It must never be run. */
  shown: Call
  /** The secrets that were masked in it. */
  secrets: string[]
}

export function hasArguments({ words, typed }: Call): boolean {
  return words.length > 0 || typed !== null
}

/** `masker` learns the secrets that are found, and also masks those that it knew. */
export function maskCall(call: Call, masker: Masker): MaskedCall {
  const { fun, unparsed } = call
  const found = [...(call.secrets ?? [])]
  const { keys } = masker
  const special = Object.hasOwn(SECRET_PARAMETERS, fun) ? SECRET_PARAMETERS[fun] : undefined
  const kindAt = (place: number): NameKind => (place === special?.place ? 'secret' : 'plain')
  const kindFor = (name: string): NameKind => (special?.names.includes(name) ? 'secret' : kindOfParameter(name, keys))

  const parts = readTyped(call)
  const [args, kwargs] = parts ?? []
  const spoken = call.words.map(argumentOf)
  const listed = (Array.isArray(args) ? args : []).map((value): Argument => ({ name: undefined, value }))
  const named = [...(isDict(kwargs) ? kwargs : [])].map(([name, value]) => ({ name: str(name), value }))
  const given = [...spoken, ...listed, ...named]
  const labelled: Map<Argument | undefined, NameKind> = labelledIn(fun, given, keys)

  function maskWord(word: string, place: number): [head: string, rest: Value, isSame: boolean] {
    const [head = '', name] = /^([\p{L}_][\p{L}\p{N}_.-]*)=(?!=)/u.exec(word) ?? []
    const text = word.slice(head.length)
    const label = labelled.get(spoken[place])
    // What looks like NAME=VALUE may be one secret with `=` in it, as base64 has at its end.
    const isOwnName = name === undefined || VALUE_NAMES.includes(name) || kindFor(name) === 'secret'
    if (label && !isOwnName && (text === '' || isSecretUnder(label, text))) return ['', hide(word), false]
    const kind = label ?? (name === undefined || kindAt(place) === 'secret' ? kindAt(place) : kindFor(name))
    const before = found.length
    const isCommand = place === 0 && fun.startsWith('cmd.')
    if (/^[[{]/.test(text) && !(isCommand && name === undefined)) {
      const data = readWord(text.replace(/[\t\r\n]/g, ' '))
      const shown = typeof data === 'string' ? data : maskByKey(data, keys, found, kind)
      if (found.length > before) return [head, shown, false]
      // The target refuses a dict that does not parse, but the job is stored all the same, so it is masked whole.
      if (typeof data === 'string' && /^\{/.test(text) && namesSecret(text, keys)) return [head, hide(text), false]
    }
    // `PASSWORD=x command` is a command line, and only a word with no spaces is a keyword argument.
    if (isCommand && /\s/.test(text)) return ['', maskInText(word, keys, found), false]
    const unquoted = text.replace(/^(['"])(.*)\1$/s, '$2')
    const shown = maskByKey(kind === 'plain' ? text : unquoted, keys, found, kind)
    return [head, shown, found.length === before]
  }

  function hide(text: string): string {
    found.push(text)
    return MASK
  }

  const scanned = call.words.map(maskWord)
  const before = found.length
  const typed = parts?.map((part, index): Value => {
    if (index === 0 && Array.isArray(part))
      return part.map((item, at) =>
        maskByKey(item, keys, found, labelled.get(listed[at]) ?? kindAt(spoken.length + at)),
      )
    if (!isDict(part)) return part
    const kindOfEntry = (name: Value, at: number) => labelled.get(named[at]) ?? kindFor(str(name))
    return new Map([...part].map(([name, item], at) => [name, maskByKey(item, keys, found, kindOfEntry(name, at))]))
  })
  const isTypedSame = found.length === before
  for (const [{ value }, kind] of labelledWithin(fun, given, keys)) maskByKey(value, keys, found, kind)

  masker.learn(found)
  masker.onMasked = (secret) => found.push(secret)
  const words = scanned.map(([head, rest, isSame], at) =>
    isSame ? masker.text(call.words[at] ?? '') : head + wordOf(masker.value(rest)),
  )
  const shownTyped = typed && masker.value(typed)
  masker.onMasked = undefined
  const isSame = !shownTyped || (isTypedSame && shownTyped === typed)
  const shown = { fun, words, unparsed, typed: isSame ? call.typed : encodeValue(shownTyped) }
  return { shown, secrets: [...new Set(found)] }
}

function namesSecret(text: string, keys: readonly string[]): boolean {
  return [...text.matchAll(/(?<![\w-])([\w-]+)["']?:/g)].some(([, name = '']) => kindOf(name, keys) === 'secret')
}

/** Writes a value as a word that parses back to the same value. */
function wordOf(value: Value, isNested = false): string {
  if (Array.isArray(value)) return `[${value.map((item) => wordOf(item, true)).join(', ')}]`
  if (isDict(value))
    return `{${[...value].map((pair) => pair.map((part) => wordOf(part, true)).join(': ')).join(', ')}}`
  return value === null ? 'null' : typeof value === 'string' && isNested ? JSON.stringify(value) : str(value)
}

/** The call's typed arguments. Undefined if it has none, or if they do not decode, which its target refuses. */
export function readTyped({ typed }: Call): Value[] | undefined {
  try {
    const parts = typed && decodeValue(typed)
    return Array.isArray(parts) ? parts : undefined
  } catch {
    return undefined
  }
}
