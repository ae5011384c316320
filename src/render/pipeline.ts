// Passes a file through its renderers: those on its `#!` line, or else the default ones.
import { MusterError } from '../base/errors.ts'
import { loadJson } from '../value/json.ts'
import type { Value } from '../value/value.ts'
import type { RenderContext, Source } from './context.ts'
import { SourceError } from './source-error.ts'
import { loadYaml } from './yaml-load.ts'

const SHEBANG = /^#!(?!\/)(.*)/

/** Jinja alone, as for a managed file: a `#!` line is just text. Throws a SourceError. */
export async function renderTemplate(source: Source, context: RenderContext): Promise<string> {
  const { renderJinja } = await import('./jinja/render.ts')
  return renderJinja(source, context)
}

/** An empty YAML or JSON document is an empty dict. Throws a MusterError that names the file and the line. */
export async function render(source: Source, context: RenderContext, defaultPipeline = 'jinja|yaml'): Promise<Value> {
  const text = source.text.replace(/^\ufeff/, '')
  const shebang = SHEBANG.exec(text)
  const names = renderersOf(text, defaultPipeline)
  const stages = names.map((name) => stage(name, source, context))
  // The `#!` line is a comment to YAML, so it stays, which keeps the line numbers right.
  let value: Value = text
  for (const [index, run] of stages.entries()) {
    if (shebang && typeof value === 'string' && !['jinja', 'yaml'].includes(names[index] ?? ''))
      value = withoutLine(value, shebang[0])
    value = await run(value)
  }
  return shebang && typeof value === 'string' ? withoutLine(value, shebang[0]) : value
}

function withoutLine(text: string, line: string): string {
  return text.startsWith(line) ? text.slice(line.length).replace(/^\r?\n/, '') : text
}

/** `yaml_jinja` is the old way to write `jinja|yaml`. A stage's own options are dropped. */
export function renderersOf(text: string, defaultPipeline: string): string[] {
  const pipeline = SHEBANG.exec(text)?.[1] ?? defaultPipeline
  const modern = pipeline.trim().replace(/^(yaml|json|yamlex)_(jinja|mako|wempy)$/, '$2|$1')
  return modern.split('|').map((part) => part.trim().replace(/\s.*/, ''))
}

const PYTHON_RENDERERS = new Set(['py', 'pydsl', 'pyobjects', 'mako', 'wempy', 'genshi', 'cheetah', 'stateconf'])

const STAGES = new Map<string, (source: Source, context: RenderContext) => Value | Promise<Value>>([
  ['jinja', renderTemplate],
  ['yaml', ({ text, file }, { isName }) => loadYaml(text, file, isName) ?? new Map()],
  ['json', ({ text, file }) => (text.trim() === '' ? new Map() : loadJson(text, file))],
  ['text', ({ text }) => text],
])

/** Null for a renderer that is built in or supplied. */
export function rendererFault(name: string, supplied: readonly string[]): string | null {
  const known = [...new Set([...STAGES.keys(), ...supplied])]
  const fault = PYTHON_RENDERERS.has(name) ? 'needs Python, and is not supported' : 'is not supported'
  return known.includes(name) ? null : `the renderer '${name}' ${fault}; the renderers are ${known.join(', ')}`
}

function stage(name: string, source: Source, context: RenderContext): (input: Value) => Value | Promise<Value> {
  const supplied = context.renderers?.get(name)
  if (supplied)
    return (input) =>
      supplied(input).catch((error) => {
        const isUnplaced = error instanceof MusterError && !(error instanceof SourceError)
        throw isUnplaced ? new SourceError(source, 1, error.message) : error
      })
  const run = STAGES.get(name)
  if (!run) throw new SourceError(source, 1, rendererFault(name, [...(context.renderers?.keys() ?? [])]) ?? '')
  return (text) => {
    if (typeof text !== 'string') throw new SourceError(source, 1, `${name} reads text, so it must come earlier`)
    // Lines move when a template is rendered, so an error says which text it counts in.
    const changed = !source.text.endsWith(text)
    return run({ file: changed && name !== 'jinja' ? `${source.file} (as rendered)` : source.file, text }, context)
  }
}
