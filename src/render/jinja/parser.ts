// Jinja's tags, with `do`, `break` and `continue`, and Salt's tags for loading data.
import { limits } from '../../base/limits.ts'
import type { Source } from '../context.ts'
import { ExpressionParser } from './expression-parser.ts'
import { type Dialect, tokenize } from './lexer.ts'
import type { Applied, Block, Expression, Instruction, MacroDefinition, Statement, Target, Template } from './syntax.ts'
import { TokenStream } from './token-stream.ts'

export function parseTemplate(source: Source, dialect: Dialect): Template {
  const parser = new Parser(new TokenStream(source, tokenize(source, dialect)))
  return { source, body: parser.statements([]), blocks: parser.blocks }
}

class Parser {
  readonly blocks: Block[] = []
  readonly #tokens: TokenStream
  readonly #expressions: ExpressionParser
  readonly #open: { tag: string; line: number }[] = []

  constructor(tokens: TokenStream) {
    this.#tokens = tokens
    this.#expressions = new ExpressionParser(tokens)
  }

  /** Reads up to one of the closing tags, and leaves its name as the next token. */
  statements(closers: string[]): Statement[] {
    const body: Statement[] = []
    for (;;) {
      const { type, text, line } = this.#tokens.next()
      if (type === 'text') {
        body.push({ kind: 'text', text, line })
        continue
      }
      if (type === 'eof') {
        const open = this.#open.at(-1)
        return open ? this.#tokens.fail(`this ${open.tag} has no ${closers.at(-1)}`, open.line) : body
      }
      if (type === 'print') body.push({ kind: 'print', value: this.#expressions.tuple(), line })
      else if (closers.some((closer) => this.#tokens.at(closer))) return body
      else body.push({ ...this.#tokens.nested(() => this.#tag(line)), line })
      this.#tokens.end()
    }
  }

  #tag(line: number): Instruction {
    const tag = this.#tokens.name()
    const outer = this.#open.at(-1)
    this.#open.push({ tag, line })
    const instruction = this.#jinjaTag(tag) ?? this.#saltTag(tag)
    this.#open.pop()
    if (instruction) return instruction
    const hint = outer && /^(?:end|el)/.test(tag) ? `; the ${outer.tag} on line ${outer.line} is still open` : ''
    return this.#tokens.fail(`unexpected tag '${tag}'${hint}`)
  }

  #jinjaTag(tag: string): Instruction | null {
    switch (tag) {
      case 'if':
        return this.#if()
      case 'for':
        return this.#for()
      case 'set':
        return this.#set()
      case 'do':
      case 'print':
        return { kind: tag, value: this.#expressions.tuple() }
      case 'break':
      case 'continue':
        return this.#open.some((open) => open.tag === 'for')
          ? { kind: tag }
          : this.#tokens.fail(`${tag} is outside a loop`)
      case 'with':
        return this.#with()
      case 'filter':
        return {
          kind: 'capture',
          target: null,
          filters: [this.#expressions.filter(), ...this.#filters()],
          body: this.#body('endfilter'),
        }
      case 'macro':
        return { kind: 'macro', macro: this.#macro(this.#tokens.name(), this.#params(), 'endmacro') }
      case 'call':
        return this.#call()
      case 'include': {
        const template = this.#expressions.expression()
        return {
          kind: 'include',
          template,
          ignoreMissing: this.#tokens.take('ignore', 'missing'),
          withContext: this.#context(true),
        }
      }
      case 'import':
        return this.#import([])
      case 'from':
        return this.#from()
      case 'extends':
        return { kind: 'extends', template: this.#expressions.expression() }
      case 'block':
        return this.#block()
      case 'autoescape':
        if (!this.#tokens.takeOneOf(['false', 'False']))
          this.#tokens.fail('autoescape is not supported; use the e filter')
        return { kind: 'with', bindings: [], body: this.#body('endautoescape') }
      default:
        return null
    }
  }

  #saltTag(tag: string): Instruction | null {
    const [, verb, format] = /^(import|load)_(yaml|json|text)$/.exec(tag) ?? []
    const filters = [{ name: `load_${format}`, args: [] }]
    if (verb === 'import') return this.#import(filters)
    if (verb === undefined && tag !== 'profile') return null
    this.#tokens.expect('as')
    if (verb === 'load') return { kind: 'capture', target: this.#target(), filters, body: this.#body('endload') }
    this.#expressions.expression()
    return { kind: 'group', body: this.#body('endprofile') }
  }

  /** Ends the opening tag, and reads up to one of the closing ones. */
  #section(...closers: string[]): Statement[] {
    this.#tokens.take(':')
    this.#tokens.end()
    return this.statements(closers)
  }

  #body(closer: string): Statement[] {
    const body = this.#section(closer)
    this.#tokens.expect(closer)
    return body
  }

  #otherwise(closer: string): Statement[] {
    if (this.#tokens.take('else')) return this.#body(closer)
    this.#tokens.expect(closer)
    return []
  }

  #if(branches = 1): Instruction {
    const condition = this.#expressions.tuple(false)
    const body = this.#section('elif', 'else', 'endif')
    const { line } = this.#tokens.peek()
    if (branches > limits.templateMaxBranches)
      this.#tokens.fail(`this if has more than ${limits.templateMaxBranches} branches; look the value up in a dict`)
    const otherwise = this.#tokens.take('elif') ? [{ ...this.#if(branches + 1), line }] : this.#otherwise('endif')
    return { kind: 'if', condition, body, otherwise }
  }

  #for(): Instruction {
    const target = this.#target()
    this.#tokens.expect('in')
    const items = this.#expressions.tuple(false)
    const condition = this.#tokens.take('if') ? this.#expressions.expression() : null
    const recursive = this.#tokens.take('recursive')
    const body = this.#section('else', 'endfor')
    return { kind: 'for', target, items, condition, recursive, body, otherwise: this.#otherwise('endfor') }
  }

  #set(): Instruction {
    const target = this.#target()
    if (this.#tokens.take('=')) return { kind: 'set', target, value: this.#expressions.tuple() }
    return { kind: 'capture', target, filters: this.#filters(), body: this.#body('endset') }
  }

  #target(): Target {
    const first = this.#singleTarget()
    if (!this.#tokens.at(',')) return first
    const targets = [first]
    while (this.#tokens.take(',') && !['in', '=', ')'].some((word) => this.#tokens.at(word)))
      targets.push(this.#singleTarget())
    return targets
  }

  #singleTarget(): Target {
    if (this.#tokens.take('(')) {
      const target = this.#tokens.nested(() => this.#target())
      this.#tokens.expect(')')
      return target
    }
    const name = this.#tokens.name()
    return this.#tokens.take('.') ? { namespace: name, attribute: this.#tokens.name() } : name
  }

  #filters(): Applied[] {
    const filters: Applied[] = []
    while (this.#tokens.take('|')) filters.push(this.#expressions.filter())
    return filters
  }

  #with(): Instruction {
    const bindings: [Target, Expression][] = []
    while (!this.#tokens.atEnd()) {
      if (bindings.length > 0) this.#tokens.expect(',')
      const target = this.#target()
      this.#tokens.expect('=')
      bindings.push([target, this.#expressions.expression()])
    }
    return { kind: 'with', bindings, body: this.#body('endwith') }
  }

  #params(): MacroDefinition['params'] {
    this.#tokens.expect('(')
    return this.#tokens.separated(')', () => ({
      name: this.#tokens.name(),
      fallback: this.#tokens.take('=') ? this.#expressions.expression() : null,
    }))
  }

  #macro(name: string, params: MacroDefinition['params'], closer: string): MacroDefinition {
    const before = this.#expressions.mentioned.length
    const body = this.#body(closer)
    return { name, params, body, mentions: new Set(this.#expressions.mentioned.slice(before)) }
  }

  #call(): Instruction {
    const params = this.#tokens.at('(') ? this.#params() : []
    const call = this.#expressions.expression()
    if (call.kind !== 'call') return this.#tokens.fail('the call tag needs a call, such as dialog()')
    return { kind: 'call', callee: call.callee, args: call.args, caller: this.#macro('caller', params, 'endcall') }
  }

  #context(byDefault: boolean): boolean {
    return this.#tokens.take('with', 'context') || (!this.#tokens.take('without', 'context') && byDefault)
  }

  #import(filters: Applied[]): Instruction {
    const template = this.#expressions.expression()
    this.#tokens.expect('as')
    return { kind: 'import', template, name: this.#tokens.name(), withContext: this.#context(false), filters }
  }

  #from(): Instruction {
    const template = this.#expressions.expression()
    const names: [string, string][] = []
    this.#tokens.expect('import')
    do {
      if (this.#tokens.at('with', 'context') || this.#tokens.at('without', 'context')) break
      const name = this.#tokens.name()
      if (name.startsWith('_')) this.#tokens.fail(`${name} starts with an underscore, so it cannot be imported`)
      names.push([name, this.#tokens.take('as') ? this.#tokens.name() : name])
    } while (this.#tokens.take(','))
    return { kind: 'from', template, names, withContext: this.#context(false) }
  }

  #block(): Instruction {
    const name = this.#tokens.name()
    const block = {
      name,
      scoped: this.#tokens.take('scoped'),
      required: this.#tokens.take('required'),
      body: this.#body('endblock'),
    }
    if (this.blocks.some((other) => other.name === name)) this.#tokens.fail(`the block ${name} is defined twice`)
    this.#tokens.take(name)
    this.blocks.push(block)
    return { kind: 'block', block }
  }
}
