// Keeps what a template prints from being read as YAML. Each printed value is replaced by a placeholder, a plain word,
// and put back once the text has been parsed. So only the template's own text can give the document its structure.
import { randomInt } from 'node:crypto'
import { str } from '../value/python-text.ts'
import { isDict, type Value } from '../value/value.ts'
import { readScalar } from './yaml-scalar.ts'

/** A word that means the same wherever it stands needs no placeholder, so a captured block can be compared with it. */
const PLAIN_WORD = /^[A-Za-z]\w*(?:[.-]\w+)*$/
/** What comes before a value that is meant as text: a quote, or the head of a block scalar. */
const TEXT_OPENING = /(?:['"]|[|>]-\s+)$/
const SERIALIZER = /^(?:json|tojson|yaml|yaml_encode|python|pprint|dict_to_sls_yaml_params|yaml_[ds]quote)$/
const LAYOUT = /^(?:indent|trim|safe|string)$/
const LOOK_BACK_CHARS = 200

interface Placeholder {
  /** `text` replaces the placeholder inside a longer text, and `value` where it is a whole unquoted scalar. */
  text: string
  value: Value
}

export class Placeholders {
  /** Random, so that no data can forge a placeholder. It has no letters, which a filter could change. */
  readonly #mark = `_${randomInt(2 ** 47)}_`
  readonly #pattern = new RegExp(`${this.#mark}(\\d+)_`, 'g')
  readonly #placeholders: Placeholder[] = []
  /** The texts that macros and blocks have made. Their own values have left placeholders already. */
  readonly #written = new Set<string>()
  /** By text: the value that a filter such as `json` made it from. */
  readonly #serialized = new Map<string, Value>()
  readonly #origins = new WeakMap<Value[], Value[]>()
  /** Called for each filter that turns one text into another. It throws to refuse that. */
  onRewritten: ((filter: string, before: string, after: string) => void) | undefined

  /** Records the output of a macro or a block, which is the template's own text. */
  wrote(text: string): void {
    this.#written.add(text)
  }

  /** Called for each filter that returns text. `operand` gives what the filter was applied to. */
  filtered(name: string, operand: () => Value, text: string): void {
    if (SERIALIZER.test(name)) this.#serialized.set(text, serializedBy(name, operand()))
    const before = LAYOUT.test(name) ? operand() : null
    if (typeof before !== 'string') return
    if (this.#written.has(before)) this.#written.add(text)
    const value = this.#serialized.get(before)
    if (value !== undefined) this.#serialized.set(text, value)
  }

  /** What to write in place of a value, whose `text` would follow `output`. */
  print(text: string, printed: Value, output: string): string {
    if (typeof printed === 'bigint' || typeof printed === 'boolean' || this.#written.has(text)) return text
    if (PLAIN_WORD.test(text) && readScalar(text) === printed) return text
    const before = output.slice(-LOOK_BACK_CHARS)
    const margin = /(?:^|\n)( *)$/.exec(before)?.[1]
    if (margin !== undefined && text.trim() === '') return ''
    if (TEXT_OPENING.test(before)) return this.#placeholder(text, text)
    const serialized = typeof printed === 'string' ? this.#serialized.get(text) : undefined
    if (serialized === undefined) return this.#placeholder(text, printed)
    const [, lead = '', first = ''] = /^( *)(.?)/.exec(text) ?? []
    const lines = margin === undefined || '[{'.includes(first) ? [] : this.#blockLines(serialized)
    return lead + (lines.join(`\n${margin}${lead}`) || this.#placeholder(text.slice(lead.length), serialized))
  }

  /** The parsed document, with every placeholder filled. */
  fill(value: Value): Value {
    if (isDict(value)) return new Map([...value].map(([key, item]) => [this.#fillKey(key), this.fill(item)]))
    if (Array.isArray(value)) {
      const filled = value.map((item) => this.fill(item))
      this.#origins.set(filled, value)
      return filled
    }
    if (typeof value !== 'string') return value
    const [first] = value.matchAll(this.#pattern)
    const placeholder = first?.[0] === value ? this.#placeholders[Number(first[1])] : undefined
    return placeholder && placeholder.value !== placeholder.text
      ? this.#refill(placeholder.value)
      : this.#fillText(value)
  }

  /** A list from `fill` as the template wrote it, with placeholders. Undefined for a list that was a printed value. */
  asWritten(list: Value[]): Value[] | undefined {
    return this.#origins.get(list)
  }

  /** The text with `{{ ... }}` for each placeholder, for an error message that must hold no data. */
  blank(text: string): string {
    return text.replace(this.#pattern, '{{ ... }}')
  }

  #placeholder(text: string, value: Value): string {
    return `${this.#mark}${this.#placeholders.push({ text, value }) - 1}_`
  }

  /** Block YAML on a line of its own may have siblings, so each of its members gets a line and a placeholder. */
  #blockLines(value: Value): string[] {
    const placeholder = (item: Value) => this.#placeholder(typeof item === 'string' ? item : '', item)
    if (isDict(value)) return [...value].map(([key, item]) => `${placeholder(key)}: ${placeholder(item)}`)
    return Array.isArray(value) ? value.map((item) => `- ${placeholder(item)}`) : []
  }

  /** A value may hold a captured block, and so placeholders too. Its lists were not written by the template. */
  #refill(value: Value): Value {
    if (isDict(value)) return new Map([...value].map(([key, item]) => [this.#fillKey(key), this.#refill(item)]))
    return Array.isArray(value) ? value.map((item) => this.#refill(item)) : this.fill(value)
  }

  #fillKey(key: Value): Value {
    const filled = this.fill(key)
    return typeof key === 'string' && (isDict(filled) || Array.isArray(filled)) ? this.#fillText(key) : filled
  }

  #fillText(text: string): string {
    return text.replace(this.#pattern, (_, index) => this.#fillText(this.#placeholders[Number(index)]?.text ?? ''))
  }
}

function serializedBy(filter: string, operand: Value): Value {
  if (filter.endsWith('quote')) return str(operand)
  return filter === 'dict_to_sls_yaml_params' && isDict(operand) ? [...operand].map((pair) => new Map([pair])) : operand
}
