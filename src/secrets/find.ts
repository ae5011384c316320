// Finds the secrets in data, such as a pillar, by the keys that they lie under.

import { textOf } from '../protocol/returns.ts'
import { str } from '../value/python-text.ts'
import { type Dict, isDict, type Value } from '../value/value.ts'
import { isDistinctive, isSecretUnder, kindOf, type NameKind, namesFeature } from './names.ts'
import { assignments, passwordFlags, settings, urlCredentials } from './patterns.ts'
import { MASK, masked } from './spans.ts'

const holdsSecrets = (kind: NameKind) => kind === 'secret' || kind === 'weak'

function kindIn(dict: Dict, key: Value, more: readonly string[]): NameKind {
  const name = str(key)
  // In `{key: port, value: 6432}` and `{name: DB_PASSWORD, value: x}`, one entry names the other.
  const label = dict.has('value') ? (dict.get('name') ?? dict.get('key')) : undefined
  if (typeof label === 'string' && name === 'value' && kindOf(label, more) === 'secret') return 'secret'
  if (typeof label === 'string' && name === 'key' && !dict.has('name')) return 'plain'
  const kind = kindOf(name, more)
  const isFeature = kind === 'secret' && isDict(dict.get(key)) && namesFeature(name)
  return isFeature && !more.includes(name) ? 'plain' : kind
}

/** The data with its secrets masked, each of which is added to `found`. `kind` is that of the key above the data. */
export function maskByKey(value: Value, more: readonly string[], found: string[], kind: NameKind = 'plain'): Value {
  if (Array.isArray(value)) {
    const isValue = (item: Value) => isDict(item) && item.size === 1 && item.has('value')
    // A state's arguments are a list of single entries, as in `[name: DB_PASSWORD, value: x]`.
    const whole = value.some(isValue) && new Map(value.flatMap((item) => (isDict(item) ? [...item] : [])))
    const isNamed = whole && kindIn(whole, 'value', more) === 'secret'
    return value.map((item) => maskByKey(item, more, found, isNamed && isValue(item) ? 'secret' : kind))
  }
  if (isDict(value)) {
    const entries = [...value].map(([key, item]) => ({ key, item, own: kindIn(value, key, more) }))
    // In `credentials: {user, password}` the keys tell which is the secret. In `passwords: {user, admin}` both are.
    const tells = entries.some(({ own }) => holdsSecrets(own))
    const kindFor = (own: NameKind, item: Value): NameKind =>
      own === 'secret' || !holdsSecrets(kind) || (own === 'about' && (tells || typeof item === 'bigint')) ? own : kind
    return new Map(entries.map(({ key, item, own }) => [key, maskByKey(item, more, found, kindFor(own, item))]))
  }
  if (value === null || typeof value === 'boolean') return value
  const text = textOf(value)
  if (isSecretUnder(kind, text)) {
    found.push(...textsIn(value))
    return MASK
  }
  return typeof value === 'string' ? maskInText(value, more, found) : value
}

export function maskInText(text: string, more: readonly string[], found: string[]): string {
  const inUrls = urlCredentials(text)
  // Such a line may also be prose, whose words must not become secrets.
  const inLines = settings(text, more).filter((span) => isDistinctive(text.slice(...span)))
  const spans = [...inUrls, ...assignments(text, 'command', more), ...passwordFlags(text), ...inLines]
  for (const span of spans) found.push(text.slice(...span))
  for (const span of inUrls) found.push(unescaped(text.slice(...span)))
  return masked(text, spans)
}

function unescaped(text: string): string {
  try {
    return decodeURIComponent(text)
  } catch {
    return text
  }
}

export function secretsIn(value: Value, more: readonly string[]): string[] {
  const found: string[] = []
  maskByKey(value, more, found)
  return found
}

/** The secrets in a value that is secret as a whole: it, and each password within it, which may be printed alone. */
export function partsOf(secret: Value, more: readonly string[]): string[] {
  const found: string[] = []
  maskByKey(secret, more, found, 'secret')
  for (const text of [...found]) {
    maskInText(text, more, found)
    for (const line of text.split('\n'))
      for (const span of assignments(line, 'config', more)) found.push(line.slice(...span))
  }
  return found
}

export function textsIn(value: Value): string[] {
  if (Array.isArray(value) || isDict(value)) return [...value.values()].flatMap(textsIn)
  if (value instanceof Uint8Array) return [textOf(value), Buffer.from(value).toString('latin1')]
  return value === null ? [] : [str(value)]
}
