// What every kind of rule says of functions and their arguments.

import { MusterError } from '../base/errors.ts'
import { pythonRegExp } from '../value/python-regex.ts'
import { isDict } from '../value/value.ts'
import type { Entry } from './entry.ts'

/** Each of these arguments must be given, and match its pattern as a whole. Null matches anything. */
export interface ArgumentRule {
  args: (RegExp | null)[]
  kwargs: [key: string, pattern: RegExp | null][]
  /** Whether further arguments may be given, as under Salt. */
  allowsOthers: boolean
}

/** Leave to call some functions. */
export interface Permit {
  /** `module` is Salt's `@jobs` form: the runners and wheel functions of one module. */
  scope: { type: 'minion'; targets: string | null } | { type: 'runner' | 'wheel' } | { type: 'module'; name: string }
  /** As it was written. It must match the whole of a name. */
  fun: string
  pattern: RegExp
  /** One of them must hold. Null allows any arguments. */
  arguments: ArgumentRule[] | null
}

/** Such a pattern gives the functions of that one module. */
export const WHOLE_MODULE = /^\^?(\w+)\.\*\$?$/

/** A regular expression that must match the whole of a text. */
export function wholePattern(text: string, entry: Entry): RegExp {
  if (text === '') throw entry.wrong("an empty pattern matches nothing. For anything, write '.*'.")
  if (text.startsWith('*')) throw entry.wrong(`this is a regular expression, not a glob: write '.${text}'.`)
  try {
    // Alone first, since the group would balance such a text as `a)|(b`.
    pythonRegExp(text)
    return pythonRegExp(`(?:${text})\\Z`, { anchored: true })
  } catch (error) {
    throw error instanceof MusterError ? entry.wrong(`${error.message}.`) : error
  }
}

/** A key with no value counts as absent. */
export function present(entry: Entry | undefined): [string, Entry][] {
  return entry?.entries().filter(([, { value }]) => value !== null) ?? []
}

export function knownFields(entry: Entry | undefined, known: string[]): Map<string, Entry> {
  for (const [key, field] of entry?.entries() ?? [])
    if (!known.includes(key)) throw field.wrong(`muster cannot honour this here. Use only ${known.join(', ')}.`)
  return new Map(present(entry))
}

/** A pattern, or a map from patterns to the arguments that each may be given. */
export function readFunctions(scope: Permit['scope'], item: Entry): Permit[] {
  const permit = (fun: string, entry: Entry, rules: ArgumentRule[] | null): Permit => {
    const [, module] = /^\^?(\w+)(?:\\?\.)?$/.exec(fun) ?? []
    if (module && scope.type !== 'module')
      entry.warn(`'${fun}' is no function's whole name, and gives nothing. Write '${module}.*'.`)
    // As a regular expression, `sys.*` would also give system.reboot.
    const meant = scope.type === 'module' ? fun : fun.replace(WHOLE_MODULE, '$1\\..*')
    return { scope, fun, pattern: wholePattern(meant, entry), arguments: rules }
  }
  if (!isDict(item.value)) return [permit(item.text(), item, null)]
  return item.entries().map(([fun, conditions]) => permit(fun, conditions, conditions.items().map(readArgumentRule)))
}

function readArgumentRule(entry: Entry): ArgumentRule {
  const given = knownFields(entry, ['args', 'kwargs', 'allow_other_args'])
  const pattern = (item: Entry): RegExp | null => (item.value === null ? null : wholePattern(item.text(), item))
  return {
    args: given.get('args')?.items().map(pattern) ?? [],
    kwargs: (given.get('kwargs')?.entries() ?? []).map(([key, item]) => [key, pattern(item)]),
    allowsOthers: given.get('allow_other_args')?.boolean() ?? false,
  }
}
