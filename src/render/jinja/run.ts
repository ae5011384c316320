// The state of one render: its settings, the templates that it has loaded, and what is left of its limits.

import { posix } from 'node:path'
import { setImmediate } from 'node:timers/promises'
import { limits } from '../../base/limits.ts'
import { type Dict, dictOrEmpty } from '../../value/value.ts'
import type { RenderContext } from '../context.ts'
import type { Library } from './builtin.ts'
import { globalsFor } from './globals.ts'
import { checkLength, fail, type Item, type Module, truthy, type Work } from './item.ts'
import { DEFAULT_DIALECT, type Dialect } from './lexer.ts'
import { libraryFor } from './library.ts'
import { MarkupTracker } from './markup.ts'
import { Scope } from './scope.ts'
import type { Block, Template } from './syntax.ts'
import { cachedTemplate } from './template-cache.ts'

export class Output {
  text = ''

  write(text: string): void {
    this.text += text
    checkLength(this.text.length)
  }
}

/** One template with those that it extends. */
export interface Page {
  scope: Scope
  output: Output
  /** Each block's definitions, the most derived first. */
  blocks: Map<string, { block: Block; template: Template }[]>
  parent: Template | null
}

/** Where a statement runs. */
export interface Frame {
  run: Run
  page: Page
  template: Template
  scope: Scope
  output: Output
  depth: number
}

export class Run {
  readonly dialect: Dialect
  readonly strict: boolean
  readonly library: Library
  readonly placeholders: RenderContext['placeholders']
  readonly globals = new Scope(null)
  /** A template imported without context runs once, and its importers share what it defined. */
  readonly modules = new Map<Template, Module>()
  readonly marks = new MarkupTracker()
  readonly #context: RenderContext
  readonly #templates = new Map<string, Template>()
  #spentMs = 0
  #resumedAt = performance.now()
  #yieldedAt = performance.now()

  constructor(context: RenderContext) {
    const opts = dictOrEmpty(context.variables.get('opts'))
    this.#context = context
    this.placeholders = context.placeholders
    this.dialect = dialectOf(opts, Boolean(context.variables.get('sls')))
    this.strict = !truthy(opts.get('allow_undefined') ?? false)
    this.library = libraryFor(context.salt, () => this.pause())
    for (const [name, item] of globalsFor(context, this.library)) this.globals.own.set(name, item)
  }

  async finish<T>(work: Work<T>): Promise<T> {
    let step = work.next()
    while (!step.done) {
      this.#spentMs += performance.now() - this.#resumedAt
      const resume = await step.value.then(
        (item) => () => work.next(item),
        (error: unknown) => () => work.throw(error),
      )
      this.#context.signal?.throwIfAborted()
      this.#resumedAt = performance.now()
      step = resume()
    }
    return step.value
  }

  /** Call before each statement, and each turn of a loop or of `map`. A promise that it returns must be yielded. */
  pause(): Promise<Item> | null {
    const now = performance.now()
    if (now - this.#yieldedAt < limits.templateSliceMs) return null
    if (this.#spentMs + now - this.#resumedAt > limits.templateMaxMs)
      fail(
        `the template has computed for more than ${limits.templateMaxMs / 1000} s; look for a loop that does not end`,
      )
    return setImmediate().then(() => {
      this.#yieldedAt = performance.now()
      return null
    })
  }

  /** Null if there is no such template. */
  *load(name: string, from: Template): Work<Template | null> {
    const isRelative = /^\.\.?\//.test(name)
    // Salt starts from the directory of the template that it loaded last, and trees have come to rely on that.
    const lastDirectory = this.globals.get('tpldir')
    const bases = isRelative ? [lastDirectory, posix.dirname(from.source.file)] : ['.']
    for (const base of new Set(bases)) {
      if (typeof base !== 'string') continue
      const file = posix.join('.', base, name.replace(/^salt:\/\//, ''))
      if (file === '..' || file.startsWith('../')) continue
      const known = this.#templates.get(file)
      if (known) return known
      const text = yield this.#context.load(file)
      if (typeof text !== 'string') continue
      const template = cachedTemplate({ file, text }, this.dialect)
      this.#templates.set(file, template)
      this.globals.own.set('tplfile', isRelative ? name : file)
      if (!isRelative) this.#enterDirectory(posix.dirname(file))
      return template
    }
    return null
  }

  #enterDirectory(directory: string): void {
    this.globals.own.set('tpldir', directory)
    this.globals.own.set('tpldot', directory === '.' ? '' : directory.replaceAll('/', '.'))
  }
}

export function dialectOf(opts: Dict, isSls: boolean): Dialect {
  const dialect = {
    ...DEFAULT_DIALECT,
    trim_blocks: opts.get('jinja_trim_blocks') === true,
    lstrip_blocks: opts.get('jinja_lstrip_blocks') === true,
  }
  const defaults = new Map<string, string | boolean>(Object.entries(DEFAULT_DIALECT))
  for (const [key, value] of dictOrEmpty(opts.get(isSls ? 'jinja_sls_env' : 'jinja_env'))) {
    const name = String(key).toLowerCase()
    if (value && typeof value === typeof defaults.get(name)) Object.assign(dialect, { [name]: value })
  }
  return dialect
}
