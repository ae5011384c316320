// Python's regular expressions and replacement templates, in JavaScript.
import { MusterError, messageOf } from '../base/errors.ts'
import { globToRegExp, literal } from '../base/glob.ts'
import { repr } from './python-text.ts'
import { TimedRegExp } from './timed-regex.ts'

export interface RegexOptions {
  ignoreCase?: boolean
  multiline?: boolean
  dotAll?: boolean
  verbose?: boolean
  /** Match only at the start, as `re.match` does. */
  anchored?: boolean
}

/** Groups keep their numbers and names. The result is not global, so it holds no state between matches. */
export function pythonRegExp(pattern: string, options: RegexOptions = {}): RegExp {
  const inline = [...pattern.matchAll(/(?<!\\)\(\?([aiLmsux]+)\)/g)].map((match) => match[1]).join('')
  const asked = [options.ignoreCase && 'i', options.multiline && 'm', options.dotAll && 's', options.verbose && 'x']
  const flags = inline + asked.filter(Boolean).join('')
  try {
    const translator = new Translator(pattern, flags)
    const source = translator.translate()
    const { choices, repeats } = translator
    const starts = options.anchored ? 0 : 1
    return new TimedRegExp(
      options.anchored ? `^(?:${source})` : source,
      flags.includes('i') ? 'iu' : 'u',
      pattern,
      (length) => pattern.length * 2 ** choices * (length + 2) ** (repeats + starts),
    )
  } catch (error) {
    const reason = messageOf(error).replace(/^Invalid regular expression: .*: /s, '')
    throw new MusterError('usage', `${repr(pattern)} is not a valid regular expression: ${reason.toLowerCase()}`)
  }
}

/** Salt often takes a pattern as a glob and, if it is one, also as a regular expression for the whole text. */
export function asGlobAndRegex(pattern: string): RegExp[] {
  const glob = globToRegExp(pattern)
  try {
    return [glob, pythonRegExp(`(?:${pattern})\\Z`, { anchored: true })]
  } catch {
    return [glob]
  }
}

/** Python's `re.escape`. */
export function escapeRegex(text: string): string {
  return text.replace(/[()[\]{}?*+\-|^$\\.&~# \t\n\r\v\f]/g, '\\$&')
}

const CONTROLS: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v', '\\': '\\' }
const OCTAL = '0[0-7]{0,2}|[0-3][0-7]{2}'
const TEMPLATE_TOKEN = new RegExp(`\\\\(?:(${OCTAL})|g<([^>]*)>|(\\d\\d?)|(.|$))|[^\\\\]+`, 'gs')

/** Turns a template with `\1` or `\g<name>` into a function of a match of `regex`. */
function pythonReplacement(regex: RegExp, template: string): (match: RegExpMatchArray) => string {
  const groups = new RegExp(`${regex.source}|`, regex.flags).exec('')
  const fail = (reason: string): never => {
    throw new MusterError('usage', `the replacement for a regular expression has ${reason}`)
  }
  const parts = [...template.matchAll(TEMPLATE_TOKEN)].map(([text, octal, name, number, letter]) => {
    const group = name ?? number
    if (octal !== undefined) return () => String.fromCharCode(Number.parseInt(octal, 8))
    if (group === undefined) {
      const control = CONTROLS[letter ?? '']
      if (control === undefined && letter !== undefined && /^[a-z]?$/i.test(letter)) fail(`a bad escape, ${text}`)
      return () => control ?? text
    }
    if (/^\d+$/.test(group) && Number(group) < (groups?.length ?? 0))
      return (match: RegExpMatchArray) => match[Number(group)] ?? ''
    if (!(group in (groups?.groups ?? {}))) fail(`${text}, but the expression has no such group`)
    return (match: RegExpMatchArray) => match.groups?.[group] ?? ''
  })
  return (match) => parts.map((part) => part(match)).join('')
}

/** Python's `re.subn`: a `count` of 0 replaces every match. */
export function substitute(regex: RegExp, template: string, text: string, count = 0): { text: string; count: number } {
  const replacement = pythonReplacement(regex, template)
  let result = ''
  let end = 0
  let done = 0
  for (const match of text.matchAll(new RegExp(regex, `${regex.flags.replace('g', '')}g`))) {
    result += text.slice(end, match.index) + replacement(match)
    end = match.index + match[0].length
    if (++done === count) break
  }
  return { text: result + text.slice(end), count: done }
}

const CHAR_ESCAPE = '\\\\(?:x[\\da-fA-F]{2}|u[\\da-fA-F]{4}|U[\\da-fA-F]{8}'
const TOKEN = new RegExp(
  [
    `${CHAR_ESCAPE}|${OCTAL}|\\d\\d?|.)`,
    /\[\^?(?:\\.|[^\\])(?<!\[\^)(?:\\.|[^\\\]])*\]/.source,
    /\(\?(?:#[^)]*\)|P=\w+\)|P<\w+>|<?[=!]|[aiLmsux]*(?:-[imsx]+)?:|[aiLmsux]+\)|)/.source,
    /\{(?:\d+|\d*,\d*)\}|./.source,
  ].join('|'),
  'ysu',
)
const SET_CHAR = `${CHAR_ESCAPE}|[0-7]{1,3}|.)|.`
const SET_MEMBER = new RegExp(`(${SET_CHAR})(?:-(${SET_CHAR}))?`, 'gsu')
const CLASSES: Record<string, string> = { d: '\\p{Nd}', w: '\\p{L}\\p{N}_', s: '\\p{White_Space}\\x1c-\\x1f' }
const ASCII_CLASSES: Record<string, string> = { d: '0-9', w: 'a-zA-Z0-9_', s: ' \\t-\\r' }

/** Spells out what flags would do, since JavaScript's differ at line ends and cannot be set for one group. */
class Translator {
  /** Counts of what a match can backtrack over. A repeated group counts as unlimited repeats. */
  choices = 0
  repeats = 0
  readonly #pattern: string
  readonly #allIgnoreCase: boolean
  readonly #outerFlags: string[] = []
  #flags: string

  constructor(pattern: string, flags: string) {
    this.#pattern = pattern
    this.#flags = flags
    this.#allIgnoreCase = flags.includes('i')
  }

  translate(): string {
    let source = ''
    let afterGroup = false
    for (let position = 0; position < this.#pattern.length; ) {
      TOKEN.lastIndex = position
      const token = TOKEN.exec(this.#pattern)?.[0] ?? ''
      position += token.length
      if (!this.#flags.includes('x') || !/^[\s#]$/.test(token)) {
        if (token === '|' || token === '?') this.choices++
        else if (/^(?:[*+]|\{.+|\\[1-9]\d?|\(\?P=.*)$/.test(token)) this.repeats += afterGroup ? Infinity : 1
        afterGroup = token.endsWith(')') && !token.startsWith('\\')
        source += this.#token(token)
      } else if (token === '#') position = this.#pattern.indexOf('\n', position) + 1 || this.#pattern.length
    }
    if (this.#outerFlags.length > 0) throw new Error('a ( is not closed')
    return source
  }

  #token(token: string): string {
    if (token.startsWith('(')) return this.#group(token)
    if (token.startsWith('\\')) return this.#escape(token)
    if (token.startsWith('[')) return this.#set(token)
    if (/^(?:[*+?|]|\{.+)$/.test(token)) return token.replace('{,', '{0,')
    if (token === '.') return this.#flags.includes('s') ? '[^]' : '[^\\n]'
    if (token === '^') return this.#flags.includes('m') ? '(?:^|(?<=\\n))' : '^'
    if (token === '$') return this.#flags.includes('m') ? '(?=\\n|$)' : '(?=\\n?$)'
    if (token !== ')') return this.#foldsCase() ? `[${this.#range(token, token)}]` : literal(token)
    const outer = this.#outerFlags.pop()
    if (outer === undefined) throw new Error('a ) has no (')
    this.#flags = outer
    return token
  }

  #group(token: string): string {
    if (token === '(?') throw new Error('this kind of (? group is not supported')
    if (token.startsWith('(?P=')) return `\\k<${token.slice(4, -1)}>`
    if (token.endsWith(')')) return ''
    this.#outerFlags.push(this.#flags)
    if (!token.endsWith(':')) return token.replace('(?P', '(?')
    const [on, off = ''] = token.slice(2, -1).split('-')
    if (off.includes('i') && this.#allIgnoreCase) throw new Error('(?-i: is not supported')
    this.#flags = [...this.#flags].filter((flag) => !off.includes(flag)).join('') + on
    return '(?:'
  }

  #escape(token: string): string {
    if (token === '\\A') return '^'
    if (token === '\\Z') return '$'
    if (/^\\[1-9]\d?$/.test(token)) return token
    if (/^\\[dsw]$/.test(token)) return `[${this.#class(token)}]`
    if (/^\\[DSW]$/.test(token)) return `[^${this.#class(token)}]`
    const word = `[${this.#class('\\w')}]`
    if (token === '\\b') return `(?:(?<=${word})(?!${word})|(?<!${word})(?=${word}))`
    if (token === '\\B') return `(?:(?<=${word})(?=${word})|(?<!${word})(?!${word}))`
    return literal(character(token))
  }

  #class(token: string): string {
    return (this.#flags.includes('a') ? ASCII_CLASSES : CLASSES)[token.charAt(1).toLowerCase()] ?? ''
  }

  #set(token: string): string {
    if (token === '[') throw new Error('a [ is not closed')
    const negated = token.startsWith('[^')
    const complements: string[] = []
    let members = ''
    for (const [, low = '', high] of token.slice(negated ? 2 : 1, -1).matchAll(SET_MEMBER)) {
      if (high === undefined && /^\\[dsw]$/.test(low)) members += this.#class(low)
      else if (high === undefined && /^\\[DSW]$/.test(low)) complements.push(`[^${this.#class(low)}]`)
      else members += this.#range(character(low), character(high ?? low))
    }
    if (complements.length === 0) return `[${negated ? '^' : ''}${members}]`
    const any = [`[${members}]`, ...complements].join('|')
    // The lookahead keeps overlapping alternatives from multiplying the ways to backtrack.
    return `(?:(?${negated ? '!' : '='}${any})[^])`
  }

  #range(low: string, high: string): string {
    const span = (from: string, to: string) => (from === to ? literal(from) : `${literal(from)}-${literal(to)}`)
    if (!this.#foldsCase() || !/^(?:\p{Ll}{2}|\p{Lu}{2})$/u.test(low + high)) return span(low, high)
    return span(low.toLowerCase(), high.toLowerCase()) + span(low.toUpperCase(), high.toUpperCase())
  }

  #foldsCase(): boolean {
    return !this.#allIgnoreCase && this.#flags.includes('i')
  }
}

/** The one character that a token, escaped or not, stands for. */
function character(token: string): string {
  if (!token.startsWith('\\')) return token
  const body = token.slice(1)
  if (/^[xuU]./.test(body)) return String.fromCodePoint(Number.parseInt(body.slice(1), 16))
  if (/^[0-7]/.test(body)) return String.fromCodePoint(Number.parseInt(body, 8))
  const control = CONTROLS[body]
  if (control === undefined && /^[a-z\d]?$/i.test(body)) throw new Error(`bad escape ${token}`)
  return control ?? body
}
