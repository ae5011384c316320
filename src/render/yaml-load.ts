// Reads YAML as Salt does, into the value model.
import { limits } from '../core/limits.ts'
import { repr } from '../core/python-text.ts'
import { type Dict, Float, isDict, type Value } from '../core/value.ts'
import { SourceError } from './source-error.ts'
import { readScalar } from './yaml-scalar.ts'
import { parseYaml, Tagged, Unquoted, YamlNode, type YamlTree } from './yaml-syntax.ts'

/** An empty document is null. Throws a SourceError, which is a MusterError that names the file and the line. */
export function loadYaml(text: string, file: string): Value {
  return loadYamlWithLines(text, file).value
}

/** Also gives the line, from 1, of each top-level key. */
export function loadYamlWithLines(text: string, file: string): { value: Value; lines: Map<Value, number> } {
  const builder = new Builder({ file, text })
  return { value: builder.document(), lines: builder.lines }
}

/** An alias becomes a copy, so the result is a tree, whose size and depth are bounded here. */
class Builder {
  readonly lines = new Map<Value, number>()
  readonly #source: { file: string; text: string }
  readonly #tree: YamlTree
  #nodesLeft: number
  #charsLeft: number
  #line = 1

  constructor(source: { file: string; text: string }) {
    this.#source = source
    this.#tree = parseYaml(source)
    this.#nodesLeft = 2 * source.text.length + limits.yamlAliasMaxNodes
    this.#charsLeft = source.text.length + limits.yamlAliasMaxChars
  }

  document(): Value {
    return this.#build(this.#tree.root, 0)
  }

  #build(node: unknown, depth: number): Value {
    if (node instanceof YamlNode) {
      this.#line = node.line
      return this.#build(node.content, depth)
    }
    if (this.#nodesLeft-- === 0) this.#fail(`its aliases expand to more than ${limits.yamlAliasMaxNodes} values`)
    if (typeof node === 'string') return this.#counted(node)
    if (typeof node !== 'object' || node === null) return null
    if (node instanceof Unquoted) return readScalar(this.#counted(node.text))
    if (node instanceof Tagged) return this.#tagged(node, depth)
    if (depth === limits.valueMaxDepth) this.#fail(`it is nested more than ${depth} deep, or an alias contains itself`)
    return Array.isArray(node) ? node.map((item) => this.#build(item, depth + 1)) : this.#mapping(node, depth)
  }

  /** Copies of a text share their memory here, but not once the value is encoded or printed. */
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
      const key = this.#build(keyNode, depth + 1)
      if (Array.isArray(key) || isDict(key))
        this.#fail('a key cannot be a list or a mapping; quote it, or look for a {{ }} that was not rendered')
      if (own.has(key)) this.#fail(`the key ${repr(key)} appears twice (conflicting ID)`)
      if (depth === 0) this.lines.set(key, this.#line)
      own.set(key, this.#build(item, depth + 1))
    }
    return merged.size === 0 ? own : new Map([...[...merged].filter(([key]) => !own.has(key)), ...own])
  }

  /** Of several mappings the first wins, and its keys come last. */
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
