// Splits a template into text and the tokens of its tags, and applies whitespace control.
import { Float, type Value } from '../../value/value.ts'
import type { Source } from '../context.ts'
import { SourceError } from '../source-error.ts'

export interface Token {
  type: 'text' | 'print' | 'tag' | 'end' | 'name' | 'operator' | 'literal' | 'eof'
  text: string
  value: Value
  line: number
}

/** Jinja's settings, under the names that `jinja_env` gives them. */
export const DEFAULT_DIALECT = {
  block_start_string: '{%',
  block_end_string: '%}',
  variable_start_string: '{{',
  variable_end_string: '}}',
  comment_start_string: '{#',
  comment_end_string: '#}',
  line_statement_prefix: '',
  line_comment_prefix: '',
  newline_sequence: '\n',
  trim_blocks: false,
  lstrip_blocks: false,
  keep_trailing_newline: false,
}
export type Dialect = typeof DEFAULT_DIALECT

export function tokenize(source: Source, dialect: Dialect): Token[] {
  return new Lexer(source, dialect).tokenize()
}

const SPACE = /\s+/y
const FLOAT = /(?<!\.)\d+(?:_\d+)*(?:(?:\.\d+(?:_\d+)*)?e[-+]?\d+|\.\d+(?:_\d+)*)/iy
const INTEGER = /0b(?:_?[01])+|0o(?:_?[0-7])+|0x(?:_?[\da-f])+|[1-9](?:_?\d)*|0(?:_?0)*/iy
const NAME = /[\p{ID_Start}_]\p{ID_Continue}*/uy
const STRING = /'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"/sy
const OPERATOR = /\/\/|\*\*|[=!<>]=|[-+/*%~[\](){}<>=.:|,;]/y
const LINE_END = /\s*(?:\n|$)/y

const quoted = (text: string) => text.replace(/[^\w\s]/g, '\\$&')

class Lexer {
  readonly #source: Source
  readonly #dialect: Dialect
  readonly #text: string
  readonly #tokens: Token[] = []
  readonly #blockEnd: string
  #position = 0
  #line = 1

  constructor(source: Source, dialect: Dialect) {
    const text = source.text.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n')
    const end = quoted(dialect.block_end_string)
    this.#source = source
    this.#dialect = dialect
    this.#text = dialect.keep_trailing_newline ? text : text.replace(/\n$/, '')
    this.#blockEnd = this.#closing(end)
  }

  #closing(end: string): string {
    return `(?:\\+${end}|-${end}\\s*|${end}${this.#dialect.trim_blocks ? '\\n?' : ''})`
  }

  #opening(): RegExp {
    const { block_start_string: block, line_statement_prefix: statement, line_comment_prefix: comment } = this.#dialect
    const starts = [block, this.#dialect.variable_start_string, this.#dialect.comment_start_string]
    const alternatives = [
      `(?<start>${starts
        .sort((a, b) => b.length - a.length)
        .map(quoted)
        .join('|')})(?<sign>[-+]?)`,
      comment && `(?<![ \\t])[ \\t]*${quoted(comment)}.*`,
      statement && `(?<statement>^[ \\t]*${quoted(statement)})`,
    ]
    return new RegExp(alternatives.filter(Boolean).join('|'), 'gm')
  }

  tokenize(): Token[] {
    const { variable_start_string, variable_end_string, comment_start_string, comment_end_string } = this.#dialect
    const opening = this.#opening()
    const printEnd = new RegExp(`-${quoted(variable_end_string)}\\s*|${quoted(variable_end_string)}`, 'y')
    const blockEnd = new RegExp(this.#blockEnd, 'y')
    const commentEnd = new RegExp(`[^]*?${this.#closing(quoted(comment_end_string))}`, 'y')
    const raw = new RegExp(
      `\\s*raw\\s*(?:-${quoted(this.#dialect.block_end_string)}\\s*|${quoted(this.#dialect.block_end_string)})`,
      'y',
    )
    for (let found = this.#textUntil(opening); found; found = this.#textUntil(opening)) {
      const { start, statement } = found.groups ?? {}
      if (statement !== undefined) this.#tag('tag', LINE_END)
      else if (start === variable_start_string) this.#tag('print', printEnd)
      else if (start === comment_start_string) this.#take(commentEnd) ?? this.#fail('a comment is not closed')
      else if (start !== undefined) this.#take(raw) === undefined ? this.#tag('tag', blockEnd) : this.#raw()
    }
    this.#push('eof', 'the end of the template')
    return this.#tokens
  }

  #raw(): void {
    const line = this.#line
    const start = quoted(this.#dialect.block_start_string)
    const end = new RegExp(`(?<start>${start})(?<sign>[-+]?)\\s*endraw\\s*${this.#blockEnd}`, 'g')
    if (!this.#textUntil(end)) throw new SourceError(this.#source, line, 'this raw block has no endraw')
  }

  /** Emits the text before the next match, or all that is left, and moves past the match. */
  #textUntil(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.#position
    const found = pattern.exec(this.#text)
    const whole = this.#text.slice(this.#position, found?.index)
    const { start, sign } = found?.groups ?? {}
    let text = sign === '-' ? whole.trimEnd() : whole
    if (sign === '' && this.#dialect.lstrip_blocks && start !== this.#dialect.variable_start_string) {
      const lastLine = text.lastIndexOf('\n') + 1
      const startsLine = lastLine > 0 || this.#position === 0 || this.#text[this.#position - 1] === '\n'
      if (startsLine && text.slice(lastLine).trim() === '') text = text.slice(0, lastLine)
    }
    if (text !== '') this.#push('text', text.replaceAll('\n', this.#dialect.newline_sequence))
    this.#advance(whole + (found?.[0] ?? ''))
    return found
  }

  #tag(type: 'print' | 'tag', end: RegExp): void {
    const line = this.#line
    this.#push(type, 'the start of a tag')
    // Inside brackets `}}` closes two of them, and not the tag.
    for (let depth = 0; depth > 0 || this.#take(end) === undefined; ) {
      if (this.#position >= this.#text.length) throw new SourceError(this.#source, line, 'this tag is not closed')
      if (this.#take(SPACE) !== undefined) continue
      const { type, text } = this.#token()
      if (type === 'operator' && '([{'.includes(text)) depth++
      if (type === 'operator' && ')]}'.includes(text) && --depth < 0) this.#fail(`unexpected '${text}'`)
    }
    this.#push('end', 'the end of the tag')
  }

  #token(): Token {
    let text = this.#take(NAME)
    if (text !== undefined) return this.#push('name', text)
    text = this.#take(OPERATOR)
    if (text !== undefined) return this.#push('operator', text)
    text = this.#take(STRING)
    if (text !== undefined) return this.#push('literal', 'a string', this.#unescape(text.slice(1, -1)))
    text = this.#take(FLOAT)
    if (text !== undefined) return this.#push('literal', 'a number', new Float(Number(text.replaceAll('_', ''))))
    text = this.#take(INTEGER)
    if (text !== undefined) return this.#push('literal', 'a number', BigInt(text.replaceAll('_', '')))
    const char = this.#text.charAt(this.#position)
    return this.#fail(`'"`.includes(char) ? 'a string is not closed' : `unexpected character '${char}'`)
  }

  /** An escape that Python does not know keeps its backslash, which regular expressions rely on. */
  #unescape(text: string): string {
    return text.replace(
      /\\([0-7]{1,3}|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}|.)/gs,
      (all, code: string) => {
        if (/^[0-7]/.test(code)) return String.fromCharCode(Number.parseInt(code, 8))
        if (code.length > 1) return String.fromCodePoint(Number.parseInt(code.slice(1), 16))
        if ('xuU'.includes(code)) this.#fail(`a string has an incomplete ${all} escape; write \\${all} for a backslash`)
        return code === '\n' ? '' : ('\x07\b\f\n\r\t\v\\\'"'['abfnrtv\\\'"'.indexOf(code)] ?? all)
      },
    )
  }

  #take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#position
    const text = pattern.exec(this.#text)?.[0]
    if (text !== undefined) this.#advance(text)
    return text
  }

  #advance(text: string): void {
    this.#position += text.length
    for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) this.#line++
  }

  #push(type: Token['type'], text: string, value: Value = null): Token {
    const token = { type, text, value, line: this.#line }
    this.#tokens.push(token)
    return token
  }

  #fail(reason: string): never {
    throw new SourceError(this.#source, this.#line, reason)
  }
}
