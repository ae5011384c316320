// What `{{ }}` writes. Under a stencil, that is a hole in place of any value that the template did not spell out.
import type { Value } from '../../core/value.ts'
import { asValue, holdsNative, type Item, show } from './item.ts'
import type { Frame } from './run.ts'
import type { Expression } from './syntax.ts'

/** `source` is the expression that gave the item, if one did. */
export function print(item: Item, { run, output }: Frame, source?: Expression): void {
  const text = show(item)
  const { stencil } = run
  output.write(!stencil || (source && isLiteral(source)) ? text : stencil.print(text, valueOrText(item), output.text))
}

export function valueOrText(item: Item): Value {
  return holdsNative(item) ? show(item) : asValue(item)
}

function isLiteral(node: Expression): boolean {
  if (node.kind !== 'conditional') return node.kind === 'literal'
  return isLiteral(node.chosen) && (node.otherwise === null || isLiteral(node.otherwise))
}
