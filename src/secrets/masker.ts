// Makes masked copies of texts and values. What it is given is never changed.

import { limits } from '../base/limits.ts'
import { str } from '../value/python-text.ts'
import { type Dict, Float, isDict, type Value } from '../value/value.ts'
import { diffSecrets, everyLine, isDiff, oldText } from './diff.ts'
import { Digests } from './digests.ts'
import type { Memory } from './memory.ts'
import { isDistinctive, isSecretUnder } from './names.ts'
import { assignments, urlCredentials } from './patterns.ts'
import { MASK, masked, type Span, shifted } from './spans.ts'

/** Keys that readers of a result depend on. They are never masked, even on a host whose password is `name`. */
const FIELDS = new Set(
  'result changes comment name duration diff stdout stderr retcode return data password secret token'.split(' '),
)

const STATE_KEY = /^(\w+_\|-)(.*_\|-.*)(_\|-\w+)$/s
/** A line that an error quotes from a file. */
const QUOTED_LINE = /^[> ] +\d+ \| (.*)$/gm

export class Masker {
  /** Called with each secret that is masked. */
  onMasked: ((secret: string) => void) | undefined
  readonly #memory: Memory | undefined
  readonly #keys: readonly string[]
  #own: Digests | undefined
  #secretDiffs: Set<string> | undefined

  /** Masks the secrets in `memory`, and those given to `learn`. `keys` are the config's `secret_keys`. */
  constructor(keys: readonly string[], memory?: Memory) {
    this.#keys = keys
    this.#memory = memory
  }

  get keys(): readonly string[] {
    return this.#memory?.masterKeys.length ? [...this.#keys, ...this.#memory.masterKeys] : this.#keys
  }

  /** Adds secrets to this masker only, and not to the host's memory. */
  learn(secrets: Iterable<string>): void {
    for (const secret of secrets) {
      this.#own ??= new Digests()
      this.#own.add(secret)
    }
  }

  /** Masks every line of this diff, and its removed text wherever else that appears. */
  learnDiff(diff: string): void {
    this.#secretDiffs ??= new Set()
    this.#secretDiffs.add(diff)
    this.learn([oldText(diff)])
  }

  find(text: string): Span[] {
    if (text.length < limits.secretMinChars) return []
    return urlCredentials(text).concat(this.#own?.find(text) ?? [], this.#memory?.digests?.find(text) ?? [])
  }

  /** The first offset in an unfinished line at which more text could turn out to begin a secret. */
  openFrom(line: string): number {
    const wordAt = Math.max(line.lastIndexOf(' '), line.lastIndexOf('\t'), line.lastIndexOf('\r')) + 1
    const urlAt = line.slice(wordAt).search(/(?:https?)?:(?:\/\/|\/?$)|h(?:t(?:t(?:ps?)?)?)?$/)
    const known = [this.#own, this.#memory?.digests].map((digests) => digests?.openFrom(line) ?? line.length)
    return Math.min(urlAt < 0 ? line.length : wordAt + urlAt, ...known)
  }

  text(text: string): string {
    let spans = this.find(text)
    if (isDiff(text)) spans = spans.concat(this.#secretDiffs?.has(text) ? everyLine(text) : this.#inDiff(text).spans)
    if (text.includes(' | ')) {
      for (const { 0: line, 1: quoted = '', index } of text.matchAll(QUOTED_LINE))
        spans.push(...shifted(assignments(quoted, 'config', this.keys), index + line.length - quoted.length))
    }
    if (this.onMasked) for (const span of spans) this.onMasked(text.slice(...span))
    return masked(text, spans)
  }

  /** A masked copy, or the very same value if it holds no secret. */
  value(value: Value): Value {
    this.#learnReplaced(value)
    return this.#copy(value)
  }

  #inDiff(diff: string) {
    return diffSecrets(diff, (line) => this.find(line), this.keys)
  }

  /** Learns old values from diffs first, since one state's old secret may appear in another state's output. */
  #learnReplaced(value: Value): void {
    if (Array.isArray(value) || isDict(value)) for (const item of value.values()) this.#learnReplaced(item)
    if (typeof value !== 'string' || !isDiff(value)) return
    const replaced = this.#inDiff(value).replaced.filter((old) => isSecretUnder('secret', old))
    this.learn(replaced)
    this.#memory?.remember(replaced.filter(isDistinctive))
  }

  #copy(value: Value): Value {
    if (typeof value === 'string') return this.text(value)
    if (typeof value === 'bigint' || value instanceof Float) return this.#isWhole(str(value)) ? MASK : value
    if (value instanceof Uint8Array) {
      const text = Buffer.from(value.buffer, value.byteOffset, value.length).toString('latin1')
      const shown = this.text(text)
      return shown === text ? value : new Uint8Array(Buffer.from(shown, 'latin1'))
    }
    if (isDict(value)) return this.#dict(value)
    if (!Array.isArray(value)) return value
    const items = value.map((item) => this.#copy(item))
    return items.every((item, index) => item === value[index]) ? value : items
  }

  #isWhole(text: string): boolean {
    const isWhole = this.find(text).some(([start, end]) => end - start === text.length)
    if (isWhole) this.onMasked?.(text)
    return isWhole
  }

  #dict(dict: Dict): Dict {
    const copy: Dict = new Map()
    let isSame = true
    let repeats = 1
    for (const [key, item] of dict) {
      let shownKey = this.#key(key, '')
      // Two keys that are equal once masked get a number, so that both stay.
      while (shownKey !== key && (copy.has(shownKey) || dict.has(shownKey))) shownKey = this.#key(key, ` #${++repeats}`)
      const shown = this.#copy(item)
      copy.set(shownKey, shown)
      isSame &&= shownKey === key && shown === item
    }
    // States report a changed value as `{old, new}`. If the new value is a secret, so is the old.
    if (typeof dict.get('new') === 'string' && copy.get('new') !== dict.get('new') && copy.get('old')) {
      this.onMasked?.(str(dict.get('old') ?? ''))
      copy.set('old', MASK)
    }
    return isSame ? dict : copy
  }

  #key(key: Value, suffix: string): Value {
    if (typeof key === 'string' && (FIELDS.has(key) || /^__\w+__$/.test(key))) return key
    const [, module, middle, fun] = (typeof key === 'string' && STATE_KEY.exec(key)) || []
    const shown = this.#copy(middle ?? key)
    if (shown === (middle ?? key)) return key
    return `${module ?? ''}${str(shown)}${suffix}${fun ?? ''}`
  }
}
