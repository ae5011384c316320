// Writes YAML byte for byte as Salt's PyYAML does, so that a file which Salt wrote does not change under muster.
import { sortedEntries } from '../value/python-order.ts'
import { floatText } from '../value/python-text.ts'
import { type Dict, Float, isDict, type Value } from '../value/value.ts'
import { escapeDoubleQuoted, LINE_BREAK, quotingFor } from './yaml-quote.ts'

export interface YamlOptions {
  /** PyYAML's `default_flow_style`. False, the default, is block style; null is brackets around scalars only. */
  flow?: boolean | null
  /** Default: true. */
  sortKeys?: boolean
  /** From 2, the default, to 9. */
  indent?: number
  /** Lines wrap at the first space past this column. Default: 80; negative for never. */
  width?: number
  /** The opposite of PyYAML's `allow_unicode`. */
  asciiOnly?: boolean
  explicitStart?: boolean
  explicitEnd?: boolean
  /** Writes a list or dict that occurs twice as an anchor and an alias. */
  anchors?: boolean
  /** Leaves the keys of a dict that has passed `markOrdered` unsorted. */
  keepsOrdered?: boolean
}

const ordered = new WeakSet<object>()

/** Marks a copy of a dict as ordered if its original is. */
export function orderedLike<T extends object>(original: object, copy: T): T {
  if (ordered.has(original)) ordered.add(copy)
  return copy
}

/** MarkupTracker the dicts in a value as those that are OrderedDicts in Salt, which its `yaml` filter does not sort. */
export function markOrdered<T extends Value>(value: T): T {
  if (isDict(value)) ordered.add(value)
  if (isCollection(value)) for (const item of value.values()) markOrdered(item)
  return value
}

/** The text ends with a newline. */
export function dumpYaml(value: Value, options: YamlOptions = {}): string {
  return new Emitter(options).document(value)
}

/** Stands for something that is not data. Salt writes that as a null, in capitals. */
export const UNREPRESENTABLE = new Float(Number.NaN)

/** Null, a boolean or a number. */
export function yamlLiteral(value: null | boolean | bigint | Float): string {
  if (value === UNREPRESENTABLE) return 'NULL'
  if (!(value instanceof Float)) return String(value)
  return floatText(value.value)
    .replace(/inf|nan/, '.$&')
    .replace(/^(-?\d)e/, '$1.0e')
}

type Collection = Value[] | Dict
type Place = 'item' | 'key' | 'value'

const SIMPLE_KEY_MAX_BYTES = 128

class Emitter {
  readonly #options: YamlOptions
  readonly #step: number
  readonly #width: number
  readonly #anchors = new Map<Collection, { name: string; written: boolean }>()
  #text = ''
  #column = 0
  #indent = -1
  #inFlow = false
  #afterSpace = true
  /** Whether the line holds only indentation, and dashes that count as such. */
  #inIndentation = true

  constructor(options: YamlOptions) {
    const { indent = 2, width = 80 } = options
    this.#options = options
    this.#step = indent >= 2 && indent <= 9 ? indent : 2
    this.#width = width < 0 ? Infinity : width > 2 * this.#step ? width : 80
  }

  document(value: Value): string {
    if (this.#options.anchors) this.#findRepeats(value, new Set())
    if (this.#options.explicitStart) this.#word('---')
    this.#node(value, 'item')
    return `${this.#text}${this.#column > 0 ? '\n' : ''}${this.#options.explicitEnd ? '...\n' : ''}`
  }

  #findRepeats(value: Value, seen: Set<Collection>): void {
    if (!isCollection(value) || this.#anchors.has(value)) return
    if (seen.has(value)) {
      this.#anchors.set(value, { name: `id${String(this.#anchors.size + 1).padStart(3, '0')}`, written: false })
      return
    }
    seen.add(value)
    for (const item of isDict(value) ? this.#entries(value).flat() : value) this.#findRepeats(item, seen)
  }

  #entries(dict: Dict): [Value, Value][] {
    const { sortKeys, keepsOrdered } = this.#options
    return sortKeys === false || (keepsOrdered && ordered.has(dict)) ? [...dict] : sortedEntries(dict)
  }

  #node(value: Value, place: Place): void {
    const [indent, inFlow] = [this.#indent, this.#inFlow]
    if (isCollection(value)) this.#collection(value, place)
    else {
      this.#deepen(true)
      if (value instanceof Uint8Array) this.#binary(value, place)
      else if (typeof value === 'string') this.#string(value, place)
      else this.#word(yamlLiteral(value))
    }
    this.#indent = indent
    this.#inFlow = inFlow
  }

  #collection(value: Collection, place: Place): void {
    const anchor = this.#anchors.get(value)
    if (anchor) {
      this.#word(`${anchor.written ? '*' : '&'}${anchor.name}`)
      if (anchor.written) return
      anchor.written = true
    }
    const items = [...value.values()]
    const onlyScalars = () => !items.some((item) => isCollection(item) || item instanceof Uint8Array)
    this.#inFlow ||= items.length === 0 || (this.#options.flow === null ? onlyScalars() : this.#options.flow === true)
    // A list that is a key's value stands at the key's own indentation.
    if (this.#inFlow || isDict(value) || place !== 'value' || this.#inIndentation) this.#deepen(this.#inFlow)
    if (this.#inFlow) this.#flow(value)
    else if (isDict(value)) for (const [key, item] of this.#entries(value)) this.#blockPair(key, item)
    else
      for (const item of value) {
        this.#dash('-')
        this.#node(item, 'item')
      }
  }

  #blockPair(key: Value, item: Value): void {
    const simple = isSimpleKey(key)
    if (simple) this.#newLine()
    else this.#dash('?')
    this.#node(key, simple ? 'key' : 'value')
    if (simple) this.#write(':')
    else this.#dash(':')
    this.#node(item, 'value')
  }

  #flow(value: Collection): void {
    this.#word(isDict(value) ? '{' : '[')
    this.#afterSpace = true
    const entries = isDict(value) ? this.#entries(value) : value.map((item): [undefined, Value] => [undefined, item])
    entries.forEach(([key, item], index) => {
      if (index > 0) this.#write(',')
      if (this.#column > this.#width) this.#newLine()
      if (key !== undefined) this.#flowKey(key)
      this.#node(item, 'value')
    })
    this.#write(isDict(value) ? '}' : ']')
  }

  #flowKey(key: Value): void {
    if (isSimpleKey(key)) {
      this.#node(key, 'key')
      this.#write(':')
      return
    }
    this.#word('?')
    this.#node(key, 'value')
    if (this.#column > this.#width) this.#newLine()
    this.#word(':')
  }

  #string(text: string, place: Place): void {
    const asciiOnly = this.#options.asciiOnly ?? false
    const quoting = quotingFor(text, { inFlow: this.#inFlow, asciiOnly })
    const mark = { plain: '', single: "'", double: '"' }[quoting]
    const body = quoting === 'double' ? escapeDoubleQuoted(text, asciiOnly) : mark ? text.replaceAll("'", "''") : text
    this.#word(mark)
    const runs = body.match(/ +|[\n\u2028\u2029]+|[^ \n\u2028\u2029]+/g) ?? []
    runs.forEach((run, index) => {
      const mayWrap = place !== 'key' && index > 0 && (index < runs.length - 1 || run.length > 1)
      if (LINE_BREAK.test(run)) this.#breaks(run)
      else if (!run.startsWith(' ') || !mayWrap || this.#column <= this.#width) this.#write(run)
      else if (run.length > 1 && quoting !== 'double') this.#write(run)
      else {
        this.#newLine()
        if (run.length > 1) this.#write(`\\${run.slice(1)}`)
      }
    })
    if (mark) this.#write(mark)
  }

  /** Within quotes one newline reads as a space, so there must be one more. */
  #breaks(run: string): void {
    this.#text += run.startsWith('\n') ? `\n${run}` : run
    this.#column = 0
    this.#inIndentation = true
    this.#newLine()
  }

  #binary(bytes: Uint8Array, place: Place): void {
    const lines =
      Buffer.from(bytes)
        .toString('base64')
        .match(/.{1,76}/g) ?? []
    this.#word('!!binary')
    if (this.#inFlow || place === 'key' || lines.length === 0) {
      this.#word(`"${lines.map((line) => `${line}\\n`).join('')}"`)
      return
    }
    this.#text += ` |\n${lines.map((line) => `${' '.repeat(this.#indent)}${line}\n`).join('')}`
    this.#column = 0
    this.#afterSpace = this.#inIndentation = true
  }

  #deepen(flow: boolean): void {
    this.#indent = this.#indent >= 0 ? this.#indent + this.#step : flow ? this.#step : 0
  }

  #newLine(): void {
    const fits = this.#column < this.#indent || (this.#column === this.#indent && this.#afterSpace)
    this.#text +=
      this.#inIndentation && fits ? ' '.repeat(this.#indent - this.#column) : `\n${' '.repeat(this.#indent)}`
    this.#column = this.#indent
    this.#afterSpace = this.#inIndentation = true
  }

  #dash(indicator: string): void {
    this.#newLine()
    this.#write(indicator)
    this.#inIndentation = true
  }

  #word(text: string): void {
    this.#write(this.#afterSpace ? text : ` ${text}`)
  }

  #write(text: string): void {
    this.#text += text
    this.#column += text.length
    this.#afterSpace = this.#inIndentation = false
  }
}

function isCollection(value: Value): value is Collection {
  return Array.isArray(value) || isDict(value)
}

function isSimpleKey(key: Value): boolean {
  if (typeof key !== 'string') return !isCollection(key) && !(key instanceof Uint8Array)
  return Buffer.byteLength(key) <= SIMPLE_KEY_MAX_BYTES && !/[\r\n\x85\u2028\u2029]/.test(key)
}
