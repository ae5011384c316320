// What muster would make of one state or reaction.

import { readScalar } from '../../render/yaml-scalar.ts'
import { exceptionFor, isRefused, kindOfArgument } from '../../states/arguments.ts'
import type { StateFunction } from '../../states/declare.ts'
import type { Value } from '../../value/value.ts'
import { argumentOf, type Declaration, subjectOf } from './declarations.ts'
import { type Remark, unsupported } from './finding.ts'
import type { Callable, FunctionCatalog } from './function-catalog.ts'
import { HOLE, type Outline, unquoted, valuesOf } from './outline.ts'

const REACTIONS = new Map<string, Callable>([
  ['local', 'function'],
  ['cmd', 'function'],
  ['caller', 'function'],
  ['runner', 'runner'],
  ['wheel', 'wheel'],
])

/** The states whose name is something to call. */
const CALLERS = new Map<string, Callable>([
  ['module.run', 'function'],
  ['module.wait', 'function'],
  ['salt.function', 'function'],
  ['salt.runner', 'runner'],
  ['salt.wheel', 'wheel'],
])

export function checkState(declaration: Declaration, catalog: FunctionCatalog): Remark[] {
  const { name, line } = declaration
  const [, client = '', called = ''] = /^(\w+)\.(.+\..+)$/.exec(name) ?? []
  const reaction = REACTIONS.get(client)
  const fault = reaction ? catalog.fault(reaction, called) : catalog.fault('state', name)
  if (fault) return [unsupported(line, fault)]
  const state = catalog.state(name)
  if (!state) return []
  return [
    ...declaration.ownArgs.flatMap((arg) => checkArgument(arg, state, declaration) ?? []),
    ...declaration.args.flatMap(checkSource),
    ...declaration.args.flatMap(slotsIn),
    ...callsOf(declaration).flatMap(({ line, kind, fun }) => {
      const missing = /^\w+\.\w+$/.test(fun) && catalog.fault(kind, fun)
      return missing ? unsupported(line, missing) : []
    }),
  ]
}

/** The node's value, or undefined unless it is one plain scalar that is written out. */
function scalarOf({ value, children }: Outline): Value | undefined {
  if (children.length > 0 || value.includes(HOLE) || /^($|[[{|>&*!]|__slot__)/.test(value)) return undefined
  return unquoted(value) === value ? readScalar(value) : unquoted(value)
}

function checkArgument(arg: Outline, state: StateFunction, declaration: Declaration): Remark | null {
  const { key, line } = arg
  if (key === null || key.includes(HOLE) || ['name', 'names', 'order'].includes(key)) return null
  const value = scalarOf(arg)
  const kind = kindOfArgument(state, key)
  if (kind === 'unsupported' && (value === undefined || isRefused(state, key, value)))
    return unsupported(line, `${state.name} does not support ${key}${exceptionFor(state, key)}`)
  if (key === 'provider' && !Object.hasOwn(state.params, key))
    return unsupported(line, 'provider fails its state, unless it names what muster uses on that host anyway')
  if (kind === 'stray') {
    const isVariable = state.name.startsWith('file.') && argumentOf(declaration, 'template')
    return isVariable ? null : { line, kind: 'ignored', message: `${key} is not an argument of ${state.name}` }
  }
  const param = Object.hasOwn(state.params, key) ? state.params[key] : undefined
  if (!param || param.kind === 'keywords' || value === undefined || param.read(value)) return null
  return unsupported(line, `${state.name} needs ${key} to be ${param.expects}`)
}

function checkSource(arg: Outline): Remark[] {
  if (arg.key !== 'source' && arg.key !== 'sources') return []
  return valuesOf(arg).flatMap(({ line, text }) => {
    const [scheme] = /^(?!salt:|https?:|file:)\w+:\/\//.exec(text) ?? []
    return scheme ? unsupported(line, `a source cannot be ${scheme}`) : []
  })
}

function slotsIn({ line, value, children }: Outline): Remark[] {
  const own = unquoted(value).startsWith('__slot__:') ? [unsupported(line, 'slots are not supported')] : []
  return [...own, ...children.flatMap(slotsIn)]
}

function callsOf(declaration: Declaration): { line: number; kind: Callable; fun: string }[] {
  const { name, args } = declaration
  const guards = args
    .filter(({ key }) => key === 'onlyif' || key === 'unless')
    .flatMap(({ children }) => children.filter(({ key }) => key === 'fun'))
    .map(({ line, value }) => ({ line, kind: 'function' as const, fun: unquoted(value) }))
  const kind = CALLERS.get(name)
  if (!kind) return guards
  const listed = args.flatMap(({ line, key }) =>
    key?.includes('.') ? { line, kind, fun: key.replace(/:.*/, '') } : [],
  )
  const named = { line: (argumentOf(declaration, 'name') ?? declaration).line, kind, fun: subjectOf(declaration) }
  return [...guards, ...(listed.length > 0 ? listed : [named])]
}
