// Statements, macros, imports and inheritance.
import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { SourceError } from '../source-error.ts'
import { apply, call, evaluate, evaluateArguments } from './evaluate.ts'
import {
  Attributes,
  asText,
  Callable,
  fail,
  type Item,
  itemsOf,
  type Kwargs,
  Module,
  show,
  truthy,
  tuple,
  Undefined,
  type Work,
} from './item.ts'
import { Loop } from './loop.ts'
import { isMarkup } from './markup.ts'
import { print, printFiltered } from './print.ts'
import { type Frame, Output, type Page, type Run } from './run.ts'
import { Scope } from './scope.ts'
import { spend } from './single-use.ts'
import type { Applied, Expression, MacroDefinition, Statement, StatementOf, Target, Template } from './syntax.ts'

type Jump = 'break' | 'continue' | undefined

/** Runs a template, and then each that it extends. */
export function* runTemplate(run: Run, first: Template, outer: Scope, depth: number): Work<Module> {
  const page: Page = { scope: new Scope(outer), output: new Output(), blocks: new Map(), parent: first }
  let frame: Frame = { run, page, template: first, scope: page.scope, output: page.output, depth }
  addBlocks(frame, first)
  while (page.parent) {
    frame = { ...frame, template: page.parent, depth: deeper(frame) }
    page.parent = null
    yield* execute(frame.template.body, frame)
  }
  return new Module(first.source.file, page.output.text, page.scope.own)
}

function deeper(frame: { depth: number }): number {
  if (frame.depth < limits.templateMaxDepth) return frame.depth + 1
  return fail(
    `macros, includes and imports go more than ${limits.templateMaxDepth} deep; look for one that calls itself`,
  )
}

function* execute(body: Statement[], frame: Frame): Work<Jump> {
  for (const statement of body) {
    try {
      if (statement.kind === 'text') {
        if (!isMuted(frame)) frame.output.write(statement.text)
        continue
      }
      const pause = frame.run.pause()
      if (pause) yield pause
      const jump = yield* executeOne(statement, frame)
      if (jump) return jump
    } catch (error) {
      if (error instanceof SourceError) throw error
      const reason =
        error instanceof RangeError ? `a value is too large or too deep (${error.message})` : messageOf(error)
      throw new SourceError(frame.template.source, statement.line, reason)
    }
  }
  return undefined
}

/** After `extends`, a template only defines things. */
const isMuted = ({ page, output }: Frame) => page.parent !== null && output === page.output
const inner = (frame: Frame): Frame => ({ ...frame, scope: new Scope(frame.scope) })

function* executeOne(statement: Statement, frame: Frame): Work<Jump> {
  switch (statement.kind) {
    case 'print': {
      if (isMuted(frame)) break
      const work = evaluate(statement.value, frame)
      const isMarked = isMarkup(statement.value, frame.scope)
      print(yield* isMarked ? frame.run.marks.printing(work) : work, frame, statement.value)
      break
    }
    case 'do':
      yield* evaluate(statement.value, frame)
      break
    case 'set': {
      const { target, value } = statement
      const item = yield* evaluate(value, frame)
      if (typeof target === 'string' && typeof item === 'string' && isMarkup(value, frame.scope))
        frame.scope.markup = (frame.scope.markup ?? new Map()).set(target, item)
      assign(target, item, frame.scope)
      break
    }
    case 'if':
      return yield* execute(
        truthy(yield* evaluate(statement.condition, frame)) ? statement.body : statement.otherwise,
        frame,
      )
    case 'for':
      return yield* runLoop(statement, yield* evaluate(statement.items, frame), frame, 0)
    case 'break':
    case 'continue':
      return statement.kind
    case 'group':
      return yield* execute(statement.body, frame)
    case 'with': {
      const body = inner(frame)
      for (const [target, value] of statement.bindings) assign(target, yield* evaluate(value, frame), body.scope)
      return yield* execute(statement.body, body)
    }
    case 'capture': {
      const item = yield* filtered(yield* captured(statement.body, inner(frame)), statement.filters, frame)
      if (statement.target === null) printFiltered(item, frame, statement.filters)
      else assign(statement.target, item, frame.scope)
      break
    }
    case 'macro':
      frame.scope.own.set(statement.macro.name, new Macro(statement.macro, frame))
      break
    case 'call': {
      const [args, kwargs] = yield* evaluateArguments(statement.args, frame)
      kwargs.set('caller', new Macro(statement.caller, frame))
      frame.output.write(show(yield* call(yield* evaluate(statement.callee, frame), args, kwargs)))
      break
    }
    default:
      yield* compose(statement, frame)
  }
  return undefined
}

function* captured(body: Statement[], frame: Frame): Work<string> {
  const output = new Output()
  yield* execute(body, { ...frame, output })
  frame.run.placeholders?.wrote(output.text)
  return output.text
}

function* filtered(start: Item, filters: Applied[], frame: Frame): Work<Item> {
  let item = start
  for (const filter of filters) item = yield* apply('filter', filter, item, frame)
  return item
}

function assign(target: Target, item: Item, scope: Scope): void {
  if (typeof target === 'string') scope.own.set(target, item)
  else if (Array.isArray(target)) {
    const items = itemsOf(item)
    if (items.length !== target.length) fail(`cannot unpack ${items.length} values into ${target.length} names`)
    for (const [index, part] of target.entries()) assign(part, items[index] ?? null, scope)
  } else {
    const namespace = scope.get(target.namespace)
    if (!(namespace instanceof Attributes) || namespace.typeName !== 'namespace')
      fail(`${target.namespace} is not a namespace(), so its attributes cannot be set; for a dict, use update()`)
    namespace.attributes.set(target.attribute, item)
  }
}

function* runLoop(statement: StatementOf<'for'>, items: Item, frame: Frame, level: number): Work<Jump> {
  const { target, condition } = statement
  function* turn(item: Item): Work<Frame> {
    const pause = frame.run.pause()
    if (pause) yield pause
    const body = inner(frame)
    assign(target, item, body.scope)
    return body
  }
  function* accepts(item: Item): Work<boolean> {
    return condition === null || truthy(yield* evaluate(condition, yield* turn(item)))
  }
  function* recurse([nested = null]: Item[]): Work<Item> {
    if (!statement.recursive) fail('loop() needs a loop that is marked recursive')
    const output = new Output()
    yield* runLoop(statement, nested, { ...frame, output, depth: deeper(frame) }, level + 1)
    frame.run.placeholders?.wrote(output.text)
    return output.text
  }

  const loop = new Loop(itemsOf(spend(items)), condition && accepts, level, recurse)
  let item = yield* loop.advance()
  if (item === undefined) return yield* execute(statement.otherwise, inner(frame))
  for (; item !== undefined; item = yield* loop.advance()) {
    const body = yield* turn(item)
    body.scope.own.set('loop', loop)
    if ((yield* execute(statement.body, body)) === 'break') break
  }
  return undefined
}

class Macro extends Callable {
  override readonly typeName = 'macro'
  readonly #definition: MacroDefinition

  constructor(definition: MacroDefinition, home: Frame) {
    let depth = home.depth
    super(function* (args, kwargs) {
      depth = deeper({ depth })
      const frame = { ...inner(home), depth }
      yield* bindParameters(definition, args, new Map(kwargs), frame)
      const text = yield* captured(definition.body, frame)
      depth--
      return text
    })
    this.#definition = definition
  }

  override attribute(name: string): Item | undefined {
    if (name === 'arguments') return tuple(this.#definition.params.map((param) => param.name))
    return name === 'name' ? this.#definition.name : undefined
  }
}

function* bindParameters(
  { name, params, mentions }: MacroDefinition,
  args: Item[],
  kwargs: Kwargs,
  frame: Frame,
): Work<void> {
  const { own } = frame.scope
  for (const [index, param] of params.entries()) {
    const given = index < args.length ? args[index] : kwargs.get(param.name)
    if (index >= args.length) kwargs.delete(param.name)
    if (given !== undefined) own.set(param.name, given)
    else if (param.fallback) own.set(param.name, yield* evaluate(param.fallback, frame))
    else own.set(param.name, new Undefined(`the parameter '${param.name}' of ${name} was not given`, frame.run.strict))
  }
  const caller = kwargs.get('caller')
  if (caller !== undefined && mentions.has('caller') && kwargs.delete('caller')) own.set('caller', caller)
  if (mentions.has('varargs') && !own.has('varargs')) own.set('varargs', tuple(args.slice(params.length)))
  else if (args.length > params.length) fail(`the macro ${name} takes at most ${params.length} arguments`)
  if (mentions.has('kwargs') && !own.has('kwargs')) own.set('kwargs', kwargs)
  else for (const key of kwargs.keys()) fail(`the macro ${name} takes no keyword argument '${key}' here`)
}

/** The statements that involve other templates. */
function* compose(statement: Statement, frame: Frame): Work<void> {
  const { page, scope } = frame
  if (statement.kind === 'block') {
    const outer = statement.block.scoped ? scope : page.scope
    if (!isMuted(frame)) frame.output.write(yield* runBlock(statement.block.name, 0, { ...frame, scope: outer }))
  } else if (statement.kind === 'extends') {
    if (page.parent) fail('a template can extend only one other')
    page.parent = yield* required(statement.template, frame)
    addBlocks(frame, page.parent)
  } else if (statement.kind === 'include') {
    const template = statement.ignoreMissing
      ? (yield* find(statement.template, frame)).template
      : yield* required(statement.template, frame)
    if (template) frame.output.write((yield* moduleOf(template, statement.withContext, frame)).text())
  } else if (statement.kind === 'import' || statement.kind === 'from') {
    const module = yield* moduleOf(yield* required(statement.template, frame), statement.withContext, frame)
    if (statement.kind === 'import') scope.own.set(statement.name, yield* filtered(module, statement.filters, frame))
    else
      for (const [name, alias] of statement.names) {
        const item = module.attribute(name)
        scope.own.set(
          alias,
          item === undefined ? new Undefined(`${module.file} does not define '${name}'`, frame.run.strict) : item,
        )
      }
  }
}

/** The first template that exists, where the expression gives a list of names. */
function* find(expression: Expression, frame: Frame): Work<{ template: Template | null; names: string[] }> {
  const item = yield* evaluate(expression, frame)
  const names = (Array.isArray(item) ? item : [item]).map(asText)
  for (const name of names) {
    const template = yield* frame.run.load(name, frame.template)
    if (template) return { template, names }
  }
  return { template: null, names }
}

function* required(expression: Expression, frame: Frame): Work<Template> {
  const { template, names } = yield* find(expression, frame)
  return template ?? fail(`the template ${names.join(' or ')} was not found in the file roots`)
}

function* moduleOf(template: Template, withContext: boolean, { run, scope, depth }: Frame): Work<Module> {
  if (withContext) return yield* runTemplate(run, template, scope.snapshot(), depth)
  const module = run.modules.get(template) ?? (yield* runTemplate(run, template, run.globals.snapshot(), depth))
  run.modules.set(template, module)
  return module
}

function addBlocks(frame: Frame, template: Template): void {
  const { blocks, scope } = frame.page
  if (template.blocks.length === 0) return
  for (const block of template.blocks) blocks.set(block.name, [...(blocks.get(block.name) ?? []), { block, template }])
  const callable = (name: string): [Item, Item] => [name, new Callable(() => runBlock(name, 0, frame))]
  scope.own.set('self', new Attributes('blocks', [...blocks.keys()].map(callable)))
}

function* runBlock(name: string, level: number, frame: Frame): Work<string> {
  const { block, template } = frame.page.blocks.get(name)?.[level] ?? fail(`no parent template has a block ${name}`)
  if (block.required && level === 0) fail(`the block ${name} is required, and no template fills it`)
  const body = { ...inner(frame), template, depth: deeper(frame) }
  body.scope.own.set('super', new Callable(() => runBlock(name, level + 1, frame)))
  return yield* captured(block.body, body)
}
