// What `{{ }}` writes. With `placeholders`, any value that the template did not spell out is replaced by one.
import type { Value } from '../../value/value.ts'
import { asValue, holdsNative, type Item, show } from './item.ts'
import type { Frame } from './run.ts'
import type { Applied, Expression } from './syntax.ts'

/** `source` is the expression that gave the item, if one did. */
export function print(item: Item, { run, output }: Frame, source?: Expression): void {
  const text = show(item)
  const { placeholders } = run
  output.write(
    !placeholders || (source && isLiteral(source)) ? text : placeholders.print(text, valueOrText(item), output.text),
  )
}

/** A filter block stays the template's own text, unless an argument could have put data into it. */
export function printFiltered(item: Item, frame: Frame, filters: Applied[]): void {
  if (filters.every(({ args }) => args.every(({ value }) => isLiteral(value)))) frame.output.write(show(item))
  else print(item, frame)
}

export function valueOrText(item: Item): Value {
  return holdsNative(item) ? show(item) : asValue(item)
}

function isLiteral(node: Expression): boolean {
  if (node.kind !== 'conditional') return node.kind === 'literal'
  return isLiteral(node.chosen) && (node.otherwise === null || isLiteral(node.otherwise))
}
