// Reads YAML as Salt does, into the value model.
import { limits } from '../base/limits.ts'
import type { NameTest } from '../value/name-test.ts'
import { repr, str } from '../value/python-text.ts'
import { type Dict, Float, isDict, type Value } from '../value/value.ts'
import { SourceError } from './source-error.ts'
import { readScalar } from './yaml-scalar.ts'
import { parseYaml, Tagged, Unquoted, YamlNode, type YamlTree } from './yaml-syntax.ts'

/** A no-break space next to a key or its colon, where an ordinary space was meant. */
const PASTED_SPACE = /^[ -]*(?:\u00a0|[^\s'"#{[][^'"#:]*(?:\u00a0 *:(?:\s|$)|: *\u00a0))/

/** An empty document is null. Throws a SourceError, which is a MusterError that names the file and the line. */
export function loadYaml(text: string, file: string, isName?: NameTest): Value {
  return new Builder({ file, text }, isName).document()
}

/** Also gives the line, from 1, of each top-level key. */
export function loadYamlWithLines(
  text: string,
  file: string,
  isName?: NameTest,
): { value: Value; lines: Map<Value, number> } {
  const builder = new Builder({ file, text }, isName)
  return { value: builder.document(), lines: builder.lines }
}

/** An alias becomes a copy, so the result is a tree, whose size and depth are bounded here. */
class Builder {
  readonly lines = new Map<Value, number>()
  readonly #source: { file: string; text: string }
  readonly #tree: YamlTree
  readonly #isName: NameTest | undefined
  /** The keys that lead to the current node, tracked only if there is an `isName`. */
  readonly #keys: string[] = []
  #nodesLeft: number
  #charsLeft: number
  #line = 1
  #pasted: { line: string; at: number }[] | undefined

  constructor(source: { file: string; text: string }, isName?: NameTest) {
    this.#source = source
    this.#isName = isName
    this.#tree = parseYaml(source)
    this.#nodesLeft = 2 * source.text.length + limits.yamlAliasMaxNodes
    this.#charsLeft = source.text.length + limits.yamlAliasMaxChars
  }

  document(): Value {
    return this.#build(this.#tree.root, 0)
  }

  #build(node: unknown, depth: number, isKey = false): Value {
    if (node instanceof YamlNode) {
      this.#line = node.line
      return this.#build(node.content, depth, isKey)
    }
    if (this.#nodesLeft-- === 0) this.#fail(`its aliases expand to more than ${limits.yamlAliasMaxNodes} values`)
    if (typeof node === 'string') return this.#counted(node)
    if (typeof node !== 'object' || node === null) return null
    if (node instanceof Unquoted) return this.#unquoted(this.#counted(node.text), isKey)
    if (node instanceof Tagged) return this.#tagged(node, depth)
    if (depth === limits.valueMaxDepth) this.#fail(`it is nested more than ${depth} deep, or an alias contains itself`)
    return Array.isArray(node) ? node.map((item) => this.#build(item, depth + 1)) : this.#mapping(node, depth)
  }

  #unquoted(text: string, isKey: boolean): Value {
    if (text.includes('\u00a0')) this.#refusePastedSpace(text)
    const value = readScalar(text)
    if (!this.#isName || value === null || typeof value === 'string' || str(value) === text) return value
    return this.#isName(this.#keys, isKey, typeof value === 'boolean' && !isKey ? text : undefined) ? text : value
  }

  /** A no-break space looks right in any editor, but YAML reads another key, or `key: value` as one word. */
  #refusePastedSpace(text: string): void {
    const word = text.split(/[ \n]/).find((each) => each.includes('\u00a0')) ?? text
    this.#pasted ??= this.#source.text
      .split(/\r\n?|\n/)
      .flatMap((line, at) => (PASTED_SPACE.test(line) ? [{ line, at }] : []))
    const found = this.#pasted.find(({ line }) => line.includes(word))
    if (found) throw new SourceError(this.#source, found.at + 1, 'type a plain space, or put quotes around the text')
  }

  /** Counts a text against the size limit: its copies share memory here, but not once the value is encoded. */
  #counted(text: string): string {
    this.#charsLeft -= text.length
    if (this.#charsLeft < 0) this.#fail(`its aliases expand to more than ${limits.yamlAliasMaxChars} characters`)
    return text
  }

  #mapping(node: object, depth: number): Dict {
    const own: Dict = new Map()
    const merged: Dict = new Map()
    for (const [name, item] of Object.entries(node)) {
      const keyNode = this.#tree.key(name)
      if (keyNode?.content instanceof Unquoted && keyNode.content.text === '<<') {
        this.#merge(merged, this.#build(item, depth + 1))
        continue
      }
      const key = this.#build(keyNode, depth + 1, true)
      if (Array.isArray(key) || isDict(key))
        this.#fail('a key cannot be a list or a mapping; quote it, or look for a {{ }} that was not rendered')
      if (own.has(key)) this.#fail(`the key ${repr(key)} appears twice (conflicting ID)`)
      if (depth === 0) this.lines.set(key, this.#line)
      if (this.#isName) this.#keys.push(str(key))
      own.set(key, this.#build(item, depth + 1))
      this.#keys.pop()
    }
    return merged.size === 0 ? own : new Map([...[...merged].filter(([key]) => !own.has(key)), ...own])
  }

  /** `<<`: of several mappings the first wins, and its keys come last. */
  #merge(into: Dict, sources: Value): void {
    for (const source of Array.isArray(sources) ? sources.toReversed() : [sources]) {
      if (!isDict(source)) this.#fail('<< takes a mapping, or a list of mappings')
      for (const [key, item] of source) into.set(key, item)
    }
  }

  #tagged({ tag, content }: Tagged, depth: number): Value {
    let inner = content
    while (inner instanceof YamlNode) inner = inner.content
    const text = inner instanceof Unquoted ? inner.text : (inner ?? '')
    const value =
      typeof text === 'string'
        ? taggedScalar(tag, this.#counted(text))
        : taggedCollection(tag, this.#build(inner, depth))
    return value === undefined ? this.#fail(`this value cannot be read as !!${tag}`) : value
  }

  #fail(reason: string): never {
    throw new SourceError(this.#source, this.#line, reason)
  }
}

function taggedScalar(tag: string, text: string): Value | undefined {
  if (tag === 'str' || tag === 'python/unicode' || tag === 'timestamp') return text
  if (tag === 'binary') return new Uint8Array(Buffer.from(text, 'base64'))
  if (tag === 'null') return null
  const value = readScalar(text.toLowerCase())
  if (tag === 'bool' && typeof value === 'boolean') return value
  if (tag === 'int' && typeof value === 'bigint') return value
  if (tag === 'float' && value instanceof Float) return value
  if (tag === 'float' && text.trim() !== '' && !Number.isNaN(Number(text))) return new Float(Number(text))
  return undefined
}

function taggedCollection(tag: string, value: Value): Value | undefined {
  if (isDict(value)) return tag === 'set' ? [...value.keys()] : tag === 'map' || tag === 'omap' ? value : undefined
  if (tag === 'seq') return value
  if (!Array.isArray(value) || !value.every(isDict)) return undefined
  const pairs = value.flatMap((pair) => [...pair])
  return tag === 'omap' ? new Map(pairs) : tag === 'pairs' ? pairs : undefined
}
