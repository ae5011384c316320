// YAML's syntax, by js-yaml. Left alone it would turn keys into text and reorder them, so each node is wrapped as it
// is read, and yaml-load.ts gives the tree its meaning.
import { type EventType, load, Schema, type State, Type, YAMLException } from 'js-yaml'
import { limits } from '../base/limits.ts'
import { SourceError } from './source-error.ts'

/** A scalar without quotes, whose type depends on how it is spelt. */
export class Unquoted {
  text: string

  constructor(text: string) {
    this.text = text
  }
}

export class Tagged {
  /** Such as `str` for `!!str`. */
  readonly tag: string
  readonly content: unknown

  constructor(tag: string, content: unknown) {
    this.tag = tag
    this.content = content
  }
}

export class YamlNode {
  /** A string, Unquoted, Tagged, an array of nodes, or an object from the names of key nodes to value nodes. */
  readonly content: unknown
  readonly line: number
  readonly #index: number

  constructor(content: unknown, line: number, index: number) {
    this.content = content
    this.line = line
    this.#index = index
  }

  // js-yaml names a key by its toString, unless it takes it for a plain object.
  get [Symbol.toStringTag](): string {
    return 'YamlNode'
  }

  toString(): string {
    return `#${this.#index}`
  }
}

export interface YamlTree {
  root: unknown
  /** The node that a key of a mapping's object stands for. */
  key(name: string): YamlNode | undefined
}

interface OpenNode {
  position: number
  line: number
  /** Whether the node is within brackets. Set when a scalar in it first needs to know. */
  isFlow?: boolean
}

const STANDARD_TAG = 'tag:yaml.org,2002:'
const SCHEMA = new Schema({
  implicit: [new Type('unquoted', { kind: 'scalar', construct: (text) => new Unquoted(text) })],
  explicit: (['scalar', 'sequence', 'mapping'] as const).map(
    (kind) =>
      new Type(STANDARD_TAG, {
        kind,
        multi: true,
        construct: (content, tag = '') => new Tagged(tag.slice(STANDARD_TAG.length), content),
      }),
  ),
})

export function parseYaml(source: { file: string; text: string }): YamlTree {
  const nodes: YamlNode[] = []
  const open: OpenNode[] = []
  const endsMidLine = /\S[ \t]*$/.test(source.text.slice(source.text.lastIndexOf('\n') + 1))

  function listener(event: EventType, state: State): void {
    if (event === 'open') {
      open.push({ position: state.position, line: state.line + 1 })
      return
    }
    const line = open.pop()?.line ?? 1
    if (state.result === null || state.result instanceof YamlNode) return
    if (state.result instanceof Unquoted) continueInFlow(state, state.result, open.at(-1))
    // js-yaml adds a last newline where there is none, and a block scalar would keep it.
    if (endsMidLine && state.position >= state.length && typeof state.result === 'string')
      state.result = state.result.replace(/\n$/, '')
    state.result = new YamlNode(state.result, line, nodes.length)
    nodes.push(state.result)
  }

  try {
    const options = { schema: SCHEMA, listener, maxDepth: limits.valueMaxDepth }
    return { root: load(source.text, options), key: (name) => nodes[Number(name.slice(1))] }
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error
    if (error.mark) throw new SourceError(source, Math.min(error.mark.line + 1, lineCount(source.text)), error.reason)
    const second = [...source.text.matchAll(/^(?:---|\.\.\.)(?!\S)/gm)].at(-1)?.index
    throw new SourceError(
      source,
      lineCount(`${source.text.slice(0, second)}-`),
      'a file may hold only one YAML document',
    )
  }
}

function lineCount(text: string): number {
  return text.trimEnd().split('\n').length
}

const FLOW_START = /(?:\s|#.*\n|[&!]\S*\s)*[[{]/y
const NEXT_LINE = /[ \t]*\r?\n(\s*)(?![\s#])((?:[^\r\n,[\]{}:#]|(?<!\s)#|:(?![\s,[\]{}]))+)/y

/** Inside brackets PyYAML lets a scalar go on at any indentation, and the `yaml` filter's wrapped lines rely on that. */
function continueInFlow(state: State, scalar: Unquoted, parent: OpenNode | undefined): void {
  if (!parent) return
  FLOW_START.lastIndex = parent.position
  parent.isFlow ??= FLOW_START.test(state.input)
  if (!parent.isFlow) return
  for (;;) {
    NEXT_LINE.lastIndex = state.position
    const [, gap = '', words] = NEXT_LINE.exec(state.input) ?? []
    if (words === undefined || words.startsWith('\0')) return
    const blankLines = gap.replace(/[^\n]/g, '')
    scalar.text += (blankLines || ' ') + words.trimEnd()
    state.position = NEXT_LINE.lastIndex
    state.line += 1 + blankLines.length
    state.lineStart = state.input.lastIndexOf('\n', state.position - 1) + 1
  }
}
