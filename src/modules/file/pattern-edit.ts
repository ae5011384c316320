// The edit that the function and the state `file.replace` both make.

import { MusterError } from '../../base/errors.ts'
import type { Arguments } from '../../functions/declare.ts'
import { flag, integer, param, text } from '../../functions/params.ts'
import { pythonRegExp, substitute } from '../../value/python-regex.ts'
import { str } from '../../value/python-text.ts'
import { ended, lineEndOf, withLf } from './line-ends.ts'

const FLAG_BITS: Record<string, number> = {
  I: 2,
  IGNORECASE: 2,
  M: 8,
  MULTILINE: 8,
  S: 16,
  DOTALL: 16,
  U: 32,
  UNICODE: 32,
  X: 64,
  VERBOSE: 64,
}

export const flags = param("Python's flags, as a number or a list of names", false, (value) => {
  const bits = [value]
    .flat()
    .map((each) => (typeof each === 'bigint' ? Number(each) : FLAG_BITS[str(each).toUpperCase()]))
  if (!bits.every((bit) => bit !== undefined)) return undefined
  const has = (wanted: number) => bits.some((bit) => bit & wanted)
  return { ignoreCase: has(2), multiline: has(8), dotAll: has(16), verbose: has(64) }
}).default(8)

export const patternParams = {
  pattern: text(),
  repl: text(),
  count: integer().default(0),
  flags,
  append_if_not_found: flag().default(false),
  prepend_if_not_found: flag().default(false),
  not_found_content: text().optional(),
}

type PatternArguments = Arguments<typeof patternParams> & { backslash_literal: boolean }

const NAMES_CR = /\r|(?<!\\)(?:\\\\)*\\(?:r|x0[dD]|015)/

/** An edit that mentions a CR handles line ends itself. `\r?` and `[^\r\n]` only tolerate one, and do not count. */
export function seesLineEnds({ pattern, repl, backslash_literal }: PatternArguments): boolean {
  const asked = pattern.replace(/\[\^[^\]]*\]|(?:\\r|\r)[?*]/g, '')
  return NAMES_CR.test(asked) || (backslash_literal ? repl.includes('\r') : NAMES_CR.test(repl))
}

export function patternChange(args: PatternArguments): (text: string) => string {
  if (args.append_if_not_found && args.prepend_if_not_found)
    throw new MusterError('usage', 'Give only one of append_if_not_found and prepend_if_not_found.')
  const regex = pythonRegExp(args.pattern, args.flags)
  const template = args.backslash_literal ? args.repl.replaceAll('\\', '\\\\') : args.repl
  const addition = withLf(ended(args.not_found_content ?? args.repl))
  return (old) => {
    const { text: changed, count } = substitute(regex, template, old, args.count)
    if (count > 0 || `\n${ended(withLf(old))}`.includes(`\n${addition}`)) return changed
    const own = (text: string) => (seesLineEnds(args) ? text.replaceAll('\n', lineEndOf(old)) : text)
    if (args.prepend_if_not_found) return own(addition) + old
    return args.append_if_not_found ? old + own(ended(old).slice(old.length) + addition) : old
  }
}
