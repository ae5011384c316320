// How `sys.doc` is shown unless an outputter is chosen: each function once, however many hosts describe it.

import { byCodeUnit } from '../../base/order.ts'
import { textOf } from '../../protocol/returns.ts'
import { isDict, type Value } from '../../value/value.ts'
import { inert, inertLine } from './inert.ts'
import { nestedOutputter } from './nested.ts'
import { type Outputter, type Style, shownValue } from './outputter.ts'

export function docsOutputter(style: Style): Outputter {
  const fallback = nestedOutputter(style)
  const docs = new Map<string, string>()
  const collect = (value: Value) => {
    if (isDict(value)) for (const [name, text] of value) docs.set(textOf(name), textOf(text))
    return isDict(value)
  }
  const end = () =>
    [...docs]
      .sort(([a], [b]) => byCodeUnit(a, b))
      .map(([name, text]) => `${style.paint('cyan', inertLine(name))}:\n${inert(text).trimEnd()}\n\n`)
      .join('')
  return {
    strict: false,
    document(value, failed) {
      const local = isDict(value) ? (value.get('local') ?? null) : null
      return !failed && collect(local) ? end() : fallback.document(value, failed)
    },
    target: (target, context) => (collect(shownValue(target)) ? '' : fallback.target(target, context)),
    end,
  }
}
