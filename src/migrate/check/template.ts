// What a template asks for, in every branch: functions, filters, tests and other templates.
import { posix } from 'node:path'
import { definesBuiltin, HOST_FILTERS } from '../../render/jinja/library.ts'
import type { Applied, Argument, Expression, Statement, Template } from '../../render/jinja/syntax.ts'
import { type Remark, unsupported } from './finding.ts'
import type { FunctionCatalog } from './function-catalog.ts'

interface Use {
  line: number
  expression: Expression
}

const parts = (args: Argument[]) => args.map(({ value }) => value)
const NOTHING: Expression = { kind: 'literal', value: null }
const asFilter = (applied: Applied): Expression => ({ kind: 'filter', operand: NOTHING, applied })

/** The expressions of a statement, and the statements in it. */
function contentsOf(statement: Statement): [(Expression | null)[], Statement[]] {
  switch (statement.kind) {
    case 'text':
    case 'break':
    case 'continue':
      return [[], []]
    case 'print':
    case 'do':
    case 'set':
      return [[statement.value], []]
    case 'if':
      return [[statement.condition], [...statement.body, ...statement.otherwise]]
    case 'for':
      return [
        [statement.items, statement.condition],
        [...statement.body, ...statement.otherwise],
      ]
    case 'capture':
      return [statement.filters.map(asFilter), statement.body]
    case 'with':
      return [statement.bindings.map(([, value]) => value), statement.body]
    case 'group':
      return [[], statement.body]
    case 'macro':
      return [statement.macro.params.map(({ fallback }) => fallback), statement.macro.body]
    case 'call':
      return [[statement.callee, ...parts(statement.args)], statement.caller.body]
    case 'include':
    case 'import':
    case 'from':
    case 'extends':
      return [[statement.template], []]
    case 'block':
      return [[], statement.block.body]
  }
}

function operandsOf(expression: Expression): (Expression | null)[] {
  switch (expression.kind) {
    case 'literal':
    case 'name':
      return []
    case 'list':
    case 'tuple':
      return expression.items
    case 'dict':
      return expression.pairs.flat()
    case 'attribute':
      return [expression.object]
    case 'index':
      return [expression.object, expression.key]
    case 'slice':
      return [expression.object, ...expression.bounds]
    case 'call':
      return [expression.callee, ...parts(expression.args)]
    case 'filter':
    case 'test':
      return [expression.operand, ...parts(expression.applied.args)]
    case 'unary':
      return [expression.operand]
    case 'binary':
      return [expression.left, expression.right]
    case 'compare':
      return [expression.first, ...expression.rest.map(([, operand]) => operand)]
    case 'conditional':
      return [expression.condition, expression.chosen, expression.otherwise]
  }
}

function statementsIn(body: Statement[]): Statement[] {
  return body.flatMap((statement) => [statement, ...statementsIn(contentsOf(statement)[1])])
}

function usesIn(statements: Statement[]): Use[] {
  const uses = statements.flatMap((statement) =>
    contentsOf(statement)[0].flatMap((expression) => (expression ? { line: statement.line, expression } : [])),
  )
  for (const { line, expression } of uses)
    for (const operand of operandsOf(expression)) if (operand) uses.push({ line, expression: operand })
  return uses
}

function textOf(expression: Expression | undefined): string | null {
  return expression?.kind === 'literal' && typeof expression.value === 'string' ? expression.value : null
}

/** `salt.a.b` and `salt['a.b']` are both `salt.a.b`. */
function dottedName(expression: Expression): string | null {
  if (expression.kind === 'name') return expression.name
  if (expression.kind !== 'attribute' && expression.kind !== 'index') return null
  const [head, last] = [dottedName(expression.object), 'name' in expression ? expression.name : textOf(expression.key)]
  return head === null || last === null ? null : `${head}.${last}`
}

function functionOf(expression: Expression): string | null {
  return /^(?:salt|__salt__)\.(\w+\.\w+)$/.exec(dottedName(expression) ?? '')?.[1] ?? null
}

/** `'a.b' in salt` and `salt['a.b'] is defined`: the template copes without that function. */
function probedBy(expression: Expression): string | null {
  if (expression.kind === 'test' && /defined$/.test(expression.applied.name)) return functionOf(expression.operand)
  if (expression.kind !== 'compare') return null
  return expression.rest.some(([, operand]) => dottedName(operand) === 'salt') ? textOf(expression.first) : null
}

function redefinesSalt(statement: Statement): boolean {
  if (statement.kind === 'from') return statement.names.some(([, alias]) => alias === 'salt')
  return statement.kind === 'import' ? statement.name === 'salt' : 'target' in statement && statement.target === 'salt'
}

/** Filters that take the name of another filter or a test, and the place of that argument. */
const INDIRECT = new Map<string, ['filter' | 'test', number]>([
  ['map', ['filter', 0]],
  ['select', ['test', 0]],
  ['reject', ['test', 0]],
  ['selectattr', ['test', 1]],
  ['rejectattr', ['test', 1]],
])

function builtinFault(kind: 'filter' | 'test', { name, args }: Applied, catalog: FunctionCatalog): string | null {
  if (!definesBuiltin(kind, name)) return `there is no ${kind} ${name}`
  if (kind === 'test') return null
  const [, fun] = Object.entries(HOST_FILTERS).find(([filter]) => filter === name) ?? []
  if (fun && catalog.fault('function', fun)) return `there is no filter ${name}`
  const [innerKind, place = 0] = INDIRECT.get(name) ?? []
  const inner = textOf(args.filter((each) => each.name === null)[place]?.value)
  return innerKind && inner ? builtinFault(innerKind, { name: inner, args: [] }, catalog) : null
}

export function checkTemplate({ body, source }: Template, catalog: FunctionCatalog): Remark[] {
  const statements = statementsIn(body)
  const uses = usesIn(statements)
  const probed = new Set(uses.map(({ expression }) => probedBy(expression)))
  const hasSalt = !statements.some(redefinesSalt)
  const lines = source.text.split(/\r\n?|\n/)
  // Only a statement knows its line, and it may be a page long, so the line is found by searching for the word.
  const at = (line: number, word: string, fault: string | null) =>
    fault
      ? unsupported(
          line +
            Math.max(
              0,
              lines.slice(line - 1).findIndex((text) => text.includes(word)),
            ),
          fault,
        )
      : []

  return uses.flatMap(({ line, expression }) => {
    if (expression.kind === 'filter' || expression.kind === 'test')
      return at(line, expression.applied.name, builtinFault(expression.kind, expression.applied, catalog))
    const fun = functionOf(expression.kind === 'call' ? expression.callee : expression)
    if (fun === null || !hasSalt || probed.has(fun)) return []
    const keywords = expression.kind === 'call' ? expression.args.flatMap(({ name }) => name?.match(/^\w+$/) ?? []) : []
    return at(line, fun, catalog.fault('function', fun, keywords))
  })
}

/** The paths of the templates that this one names outright. */
export function importsOf({ body, source }: Template): string[] {
  return statementsIn(body).flatMap((statement) => {
    const name = 'template' in statement ? textOf(statement.template) : null
    if (name === null) return []
    return posix.join(/^\.\.?\//.test(name) ? posix.dirname(source.file) : '.', name.replace('salt://', ''))
  })
}
