import { Float } from '../../value/value.ts'
import { attributeOf, itemAt, slice } from './access.ts'
import { calculate } from './arithmetic.ts'
import { extend } from './collection-methods.ts'
import { COMPARISONS, store } from './compare.ts'
import {
  asInteger,
  asMapping,
  asText,
  bounded,
  Callable,
  fail,
  type Item,
  type Kwargs,
  type Mapping,
  settle,
  truthy,
  tuple,
  typeName,
  Undefined,
  type Work,
} from './item.ts'
import { Loop } from './loop.ts'
import { isMarkup } from './markup.ts'
import { valueOrText } from './print.ts'
import type { Frame } from './run.ts'
import { spend } from './single-use.ts'
import type { Applied, Argument, Expression } from './syntax.ts'

export function* evaluate(node: Expression, frame: Frame): Work<Item> {
  switch (node.kind) {
    case 'literal':
      return node.value
    case 'name': {
      const item = frame.scope.get(node.name)
      return item === undefined ? new Undefined(`'${node.name}' is undefined`, frame.run.strict) : item
    }
    case 'attribute':
    case 'index': {
      const object = yield* evaluate(node.object, frame)
      const key = node.kind === 'index' ? yield* evaluate(node.key, frame) : node.name
      if (object instanceof Loop) yield* object.lookAhead(key)
      const item = relaxed(node.kind === 'index' ? itemAt(object, key) : attributeOf(object, node.name), frame)
      return frame.run.marks.has(object, node.object) ? frame.run.marks.partOf(key, item) : item
    }
    case 'slice': {
      const object = yield* evaluate(node.object, frame)
      const item = slice(object, yield* evaluateAll(node.bounds, frame))
      return frame.run.marks.has(object, node.object) ? frame.run.marks.add(item) : item
    }
    case 'list':
      return yield* evaluateAll(node.items, frame)
    case 'tuple':
      return tuple(yield* evaluateAll(node.items, frame))
    case 'dict': {
      const mapping: Mapping = new Map()
      for (const [key, item] of node.pairs) store(mapping, yield* evaluate(key, frame), yield* evaluate(item, frame))
      return mapping
    }
    case 'call':
      return yield* call(yield* evaluate(node.callee, frame), ...(yield* evaluateArguments(node.args, frame)))
    case 'filter':
    case 'test': {
      const operand = yield* evaluate(node.operand, frame)
      const isEscape = node.applied.name === 'e' || node.applied.name === 'escape'
      if (isEscape && isMarkup(node.operand, frame.scope)) return operand
      if (isEscape) frame.run.marks.checkEscapable(operand, node.operand)
      if (node.kind === 'test' && node.applied.name === 'escaped') return frame.run.marks.has(operand, node.operand)
      return yield* apply(node.kind, node.applied, operand, frame)
    }
    case 'unary':
      return unary(node.operator, yield* evaluate(node.operand, frame))
    case 'binary': {
      const left = yield* evaluate(node.left, frame)
      if (node.operator === 'and' || node.operator === 'or')
        return truthy(left) === (node.operator === 'or') ? left : yield* evaluate(node.right, frame)
      const right = yield* evaluate(node.right, frame)
      return frame.run.marks.combined(node, left, right, calculate(node.operator, left, right))
    }
    case 'compare':
      return yield* compare(node.first, node.rest, frame)
    case 'conditional': {
      const branch = truthy(yield* evaluate(node.condition, frame)) ? node.chosen : node.otherwise
      return branch ? yield* evaluate(branch, frame) : new Undefined('the inline if was false, and has no else', false)
    }
  }
}

function* evaluateAll(nodes: Expression[], frame: Frame): Work<Item[]> {
  const items: Item[] = []
  for (const node of nodes) items.push(yield* evaluate(node, frame))
  return items
}

export function* evaluateArguments(nodes: Argument[], frame: Frame): Work<[Item[], Kwargs]> {
  const args: Item[] = []
  const kwargs: Kwargs = new Map()
  for (const { name, value } of nodes) {
    const item = yield* evaluate(value, frame)
    if (name === null) args.push(item)
    else if (name === '*') extend(args, item)
    else if (name === '**') for (const [key, member] of asMapping(item)) kwargs.set(asText(key), member)
    else kwargs.set(name, item)
  }
  return [args, kwargs]
}

export function* call(callee: Item, args: Item[], kwargs: Kwargs): Work<Item> {
  if (callee instanceof Callable) return bounded(yield* settle(callee.call(args, kwargs)))
  return fail(callee instanceof Undefined ? callee.reason : `'${typeName(callee)}' object is not callable`)
}

export function* apply(kind: 'filter' | 'test', { name, args }: Applied, operand: Item, frame: Frame): Work<Item> {
  const [given, kwargs] = yield* evaluateArguments(args, frame)
  const result = frame.run.library.apply(kind, name, operand, given, kwargs)
  const item = relaxed(bounded(yield* settle(result)), frame)
  if (kind === 'filter' && item !== operand && !name.startsWith('is_')) spend(operand)
  if (kind === 'filter') frame.run.marks.filtered(name, operand, [given, kwargs], item)
  if (typeof item === 'string' && typeof operand === 'string')
    frame.run.placeholders?.onRewritten?.(name, operand, item)
  if (typeof item === 'string') frame.run.placeholders?.filtered(name, () => valueOrText(operand), item)
  return item
}

function* compare(first: Expression, rest: [string, Expression][], frame: Frame): Work<boolean> {
  let left = yield* evaluate(first, frame)
  for (const [operator, node] of rest) {
    const right = yield* evaluate(node, frame)
    if (operator.endsWith('in')) spend(right)
    if (!COMPARISONS.get(operator)?.(left, right)) return false
    left = right
  }
  return true
}

function unary(operator: string, operand: Item): Item {
  if (operator === 'not') return !truthy(operand)
  if (operand instanceof Float) return operator === '-' ? new Float(-operand.value) : operand
  return operator === '-' ? -asInteger(operand) : asInteger(operand)
}

/** Makes an undefined value lax, under `allow_undefined`. */
function relaxed(item: Item, frame: Frame): Item {
  return !frame.run.strict && item instanceof Undefined ? new Undefined(item.reason, false) : item
}
