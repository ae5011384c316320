// The `json` and `jsonl` outputters, laid out as Python's json module does.

import { outcomeLine } from '../../protocol/returns.ts'
import { dumpJson } from '../../value/json.ts'
import { toValue, type Value } from '../../value/value.ts'
import { inertJson } from './inert.ts'
import { type Outputter, type Style, shownValue } from './outputter.ts'

/** One object for the whole job, written a member at a time. */
export function jsonOutputter({ indent: width = 4 }: Style): Outputter {
  const step = width < 0 ? null : width
  const [comma, newline] = step === null ? [', ', ''] : [',\n', '\n']
  let opened = false
  let owesComma = false
  return {
    strict: true,
    document: (value) => `${json(value, step)}\n`,
    target(target, { more }) {
      const before = opened ? (owesComma ? comma : '') : `{${newline}`
      opened = true
      owesComma = !more
      const whole = json(new Map([[target.id, shownValue(target)]]), step)
      const member = whole.slice(1 + newline.length, -1 - newline.length)
      // Ending the line as early as possible lets line-buffered readers and the progress line go on.
      return before + member + (more ? comma : '')
    },
    end: () => (opened ? `${newline}}\n` : '{}\n'),
  }
}

export function jsonlOutputter(): Outputter {
  const line = (value: Value) => `${json(value, null)}\n`
  return {
    strict: true,
    document: line,
    target: (target, { job }) => line(toValue(outcomeLine(job, target))),
    end: () => '',
  }
}

/** A null `indent` keeps to one line. */
function json(value: Value, indent: number | null): string {
  return inertJson(dumpJson(value, { indent, strict: true }))
}
