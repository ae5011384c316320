// JSON as Python reads and writes it: keys keep their order, 1.0 stays a float, and an integer keeps every digit.
import { isUtf8 } from 'node:buffer'
import { MusterError } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import { sortedEntries } from './python-order.ts'
import { floatText, str } from './python-text.ts'
import { type Dict, Float, isDict, type Value } from './value.ts'

export interface JsonOptions {
  /** Spaces, or a text, for each level. Without it everything is on one line. */
  indent?: number | string | null
  sortKeys?: boolean
  /** Python's `ensure_ascii`. Default: false. */
  asciiOnly?: boolean
  /** Between items, and after a key. The default is Python's, with spaces. */
  separators?: readonly [item: string, key: string]
  /** Writes NaN and the infinities as strings, since Python's bare words for them are not valid JSON. */
  strict?: boolean
  /** For text that goes to a host: bytes that are not UTF-8 are an error, and do not become U+FFFD. */
  exact?: boolean
}

/** Bytes are written as UTF-8 text. There is no last newline. */
export function dumpJson(value: Value, options: JsonOptions = {}): string {
  const step = typeof options.indent === 'number' ? ' '.repeat(Math.max(0, options.indent)) : (options.indent ?? null)
  const [comma, colon] = options.separators ?? [step === null ? ', ' : ',', ': ']

  function write(item: Value, margin: string): string {
    if (options.exact && item instanceof Uint8Array && !isUtf8(item))
      throw new MusterError('usage', 'bytes that are not UTF-8 text cannot be written as JSON')
    if (typeof item === 'string' || item instanceof Uint8Array) return JSON.stringify(scalarText(item))
    if (item instanceof Float && options.strict && !Number.isFinite(item.value)) return `"${scalarText(item)}"`
    if (!Array.isArray(item) && !isDict(item)) return scalarText(item)
    const inner = margin + (step ?? '')
    const parts = Array.isArray(item)
      ? item.map((member) => write(member, inner))
      : (options.sortKeys ? sortedEntries(item) : [...item]).map(
          ([key, member]) => JSON.stringify(scalarText(key)) + colon + write(member, inner),
        )
    const body = parts.length === 0 ? '' : inner + parts.join(comma + inner) + margin
    return Array.isArray(item) ? `[${body}]` : `{${body}}`
  }

  const text = write(value, step === null ? '' : '\n')
  if (!options.asciiOnly) return text
  return text.replace(/[\x7f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

function scalarText(value: Value): string {
  if (value === null || typeof value === 'boolean') return String(value)
  if (value instanceof Uint8Array) return Buffer.from(value).toString()
  if (value instanceof Float) return Number.isFinite(value.value) ? floatText(value.value) : String(value.value)
  return str(value)
}

/** Throws a usage error that names `source` and the line. */
export function loadJson(text: string, source: string): Value {
  return new Reader(text.replace(/^\ufeff/, ''), source).document()
}

const SPACE = /[ \t\r\n]*/y
const LITERAL = /null|true|false|NaN|-?Infinity|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?/y
const QUOTE_OR_ESCAPE = /"|\\./gs

class Reader {
  readonly #text: string
  readonly #source: string
  #position = 0

  constructor(text: string, source: string) {
    this.#text = text
    this.#source = source
  }

  document(): Value {
    const value = this.#value(0)
    this.#match(SPACE)
    return this.#position === this.#text.length ? value : this.#fail('there is more after the value')
  }

  #value(depth: number): Value {
    if (depth > limits.valueMaxDepth) this.#fail(`it is nested more than ${limits.valueMaxDepth} deep`)
    if (this.#take('"')) return this.#string()
    if (this.#take('[')) return this.#items(']', () => this.#value(depth + 1))
    if (this.#take('{')) return this.#dict(depth)
    const word = this.#match(LITERAL) ?? this.#fail('a value is expected')
    if (word === 'null') return null
    if (word === 'true' || word === 'false') return word === 'true'
    if (word.length > limits.numberMaxChars) this.#fail(`a number is longer than ${limits.numberMaxChars} characters`)
    return /^-?\d+$/.test(word) ? BigInt(word) : new Float(Number(word))
  }

  #dict(depth: number): Dict {
    const pair = (): [Value, Value] => {
      const key = this.#take('"') ? this.#string() : this.#fail('a key in double quotes is expected')
      return this.#take(':') ? [key, this.#value(depth + 1)] : this.#fail('a colon is expected')
    }
    return new Map(this.#items('}', pair))
  }

  #items<T>(close: string, item: () => T): T[] {
    if (this.#take(close)) return []
    const items = [item()]
    while (this.#take(',')) items.push(item())
    return this.#take(close) ? items : this.#fail(`a comma or ${close} is expected`)
  }

  #string(): string {
    const start = this.#position - 1
    QUOTE_OR_ESCAPE.lastIndex = this.#position
    for (let found = ''; found !== '"'; )
      found = QUOTE_OR_ESCAPE.exec(this.#text)?.[0] ?? this.#fail('a string is not closed')
    try {
      const text: string = JSON.parse(this.#text.slice(start, QUOTE_OR_ESCAPE.lastIndex))
      this.#position = QUOTE_OR_ESCAPE.lastIndex
      return text
    } catch {
      return this.#fail('a string has a bad escape, or a control character that is not escaped')
    }
  }

  #take(char: string): boolean {
    this.#match(SPACE)
    if (this.#text[this.#position] !== char) return false
    this.#position++
    return true
  }

  #match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#position
    const found = pattern.exec(this.#text)?.[0]
    this.#position += found?.length ?? 0
    return found
  }

  #fail(reason: string): never {
    const line = this.#text.slice(0, this.#position).split('\n').length
    throw new MusterError('usage', `${this.#source}, line ${line}: not valid JSON: ${reason}`)
  }
}
