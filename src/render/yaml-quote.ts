// How libyaml, which writes Salt's YAML, chooses quotes for a text and escapes it.
import { readScalar } from './yaml-scalar.ts'

export type Quoting = 'plain' | 'single' | 'double'

const UNPRINTABLE = /[^\n -~\xa0-\ud7ff\ue000-\ufefe\uff00-\ufffd]/u
const NOT_ASCII = /[^\n -~]/u
export const LINE_BREAK = /[\n\u2028\u2029]/
const SPACE_BY_BREAK = / [\n\u2028\u2029]|[\n\u2028\u2029] /
const NEVER_PLAIN = /^(?:---|\.\.\.|[ #,[\]{}&*!|>'"%@`]|[-?](?: |$))|:(?: |$)| #| $|^(?:<<|=)$/
const DATE = /^\d{4}-(?:\d\d-\d\d|\d\d?-\d\d?(?:[Tt]| +)\d\d?:\d\d:\d\d(?:\.\d*)?(?: *(?:Z|[-+]\d\d?(?::\d\d)?))?)$/

export function quotingFor(text: string, where: { inFlow: boolean; asciiOnly: boolean }): Quoting {
  if ((where.asciiOnly ? NOT_ASCII : UNPRINTABLE).test(text) || SPACE_BY_BREAK.test(text)) return 'double'
  if (LINE_BREAK.test(text) || NEVER_PLAIN.test(text) || (where.inFlow && /[,?[\]{}:]/.test(text))) return 'single'
  return readScalar(text) !== text || DATE.test(text) ? 'single' : 'plain'
}

const ESCAPED = '\0\x07\b\t\n\v\f\r\x1b"\\\x85\xa0\u2028\u2029'
const ESCAPE_LETTERS = '0abtnvfre"\\N_LP'

/** What stands between the double quotes. */
export function escapeDoubleQuoted(text: string, asciiOnly: boolean): string {
  return text.replace(/["\\]|[^ -~]/gu, (char) => {
    if (!asciiOnly && char > '~' && !UNPRINTABLE.test(char) && !LINE_BREAK.test(char)) return char
    if (ESCAPED.includes(char)) return `\\${ESCAPE_LETTERS[ESCAPED.indexOf(char)]}`
    const hex = Number(char.codePointAt(0)).toString(16).toUpperCase()
    if (hex.length <= 2) return `\\x${hex.padStart(2, '0')}`
    return hex.length <= 4 ? `\\u${hex.padStart(4, '0')}` : `\\U${hex.padStart(8, '0')}`
  })
}
