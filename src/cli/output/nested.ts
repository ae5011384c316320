// Salt's default outputter.

import { byCodeUnit } from '../../base/order.ts'
import { textOf } from '../../protocol/returns.ts'
import { type Dict, Float, isDict, type Value } from '../../value/value.ts'
import { inertLine, inertLines } from './inert.ts'
import { documentPerTarget, type Outputter, type Style } from './outputter.ts'

export function nestedOutputter(style: Style): Outputter {
  return documentPerTarget(false, (value, failed) => nested(value, 0, failed, style))
}

export function nested(root: Value, rootIndent: number, failed: boolean, { paint }: Style): string {
  const lines: string[] = []
  const add = (indent: number, text: string) => lines.push(`${' '.repeat(indent)}${text}\n`)
  const keyColour = failed ? 'red' : 'cyan'

  function visit(value: Value, indent: number, bullet: string): void {
    if (isDict(value)) {
      if (indent > 0) add(indent, paint(keyColour, '----------'))
      for (const [key, item] of entriesAsPrinted(value)) {
        add(indent, `${paint(keyColour, inertLine(textOf(key)))}:`)
        visit(item, indent + 4, '')
      }
    } else if (Array.isArray(value)) {
      for (const item of value) {
        const holdsMore = isDict(item) || Array.isArray(item)
        if (holdsMore) add(indent, paint(failed ? 'red' : 'green', '|_'))
        visit(item, holdsMore ? indent + 2 : indent, '- ')
      }
    } else {
      const textColour = failed ? 'red' : 'green'
      const colour = typeof value === 'string' || value instanceof Uint8Array ? textColour : 'yellow'
      for (const [index, line] of inertLines(textOf(value)).entries()) {
        add(indent, paint(colour, (index === 0 ? bullet : ' '.repeat(bullet.length)) + line))
      }
    }
  }

  visit(root, rootIndent, '')
  return lines.join('')
}

/** Sorts numerically if every key is a number, and else as text. */
function entriesAsPrinted(dict: Dict): [Value, Value][] {
  const numeric = [...dict.keys()].every((key) => typeof key === 'bigint' || key instanceof Float)
  const compare = (a: string, b: string) => (numeric ? Number(a) - Number(b) : byCodeUnit(a, b))
  return [...dict].sort(([a], [b]) => compare(textOf(a), textOf(b)))
}
