// In Salt some filters mark their text as safe HTML. Text is plain here, so the mark is read from the expression.
import { fail, type Item } from './item.ts'
import type { Scope } from './scope.ts'
import type { Expression } from './syntax.ts'

const MARKING = new Set(['safe', 'e', 'escape', 'forceescape', 'json', 'yaml'])
const KEEPING = new Set(['indent', 'trim', 'lower', 'upper', 'capitalize', 'string', 'default', 'd'])

export function isMarkup(node: Expression, scope: Scope): boolean {
  if (node.kind === 'name') return scope.isMarkup(node.name)
  if (node.kind === 'binary')
    return node.operator === '+' && (isMarkup(node.left, scope) || isMarkup(node.right, scope))
  if (node.kind !== 'filter') return false
  return MARKING.has(node.applied.name) || (KEEPING.has(node.applied.name) && isMarkup(node.operand, scope))
}

/** Added to marked text, plain text is escaped as HTML, which is seldom what a config file wants. */
export function checkAddend(item: Item, node: Expression, other: Expression, scope: Scope): void {
  if (typeof item === 'string' && isMarkup(other, scope) && !isMarkup(node, scope) && /[&<>"']/.test(item))
    fail('beside the result of json, yaml, safe or e, + escapes this text as HTML in Salt; join with ~, or add | e')
}
