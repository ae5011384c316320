// The `json` and `jsonl` outputters, laid out as Python's json module does.
import { floatText } from '../../core/python-text.ts'
import { Float, isDict, toValue, type Value } from '../../core/value.ts'
import { inertJsonString } from './inert.ts'
import { type Outputter, readValue, type Style, shownValue, textOf } from './outputter.ts'

/** One object for the whole job, written a member at a time. */
export function jsonOutputter({ indent: width = 4 }: Style): Outputter {
  const step = width < 0 ? null : ' '.repeat(width)
  const [comma, newline] = step === null ? [', ', ''] : [',\n', '\n']
  let opened = false
  let owesComma = false
  return {
    strict: true,
    document: (value) => `${json(value, step, '')}\n`,
    target(target, { more }) {
      const before = opened ? (owesComma ? comma : '') : `{${newline}`
      opened = true
      owesComma = !more
      // Ending the line at once where possible lets line-buffered readers and the progress line go on.
      return before + member(target.id, shownValue(target), step, step ?? '') + (more ? comma : '')
    },
    end: () => (opened ? `${newline}}\n` : '{}\n'),
  }
}

export function jsonlOutputter(): Outputter {
  const line = (value: Value) => `${json(value, null, '')}\n`
  return {
    strict: true,
    document: line,
    target({ id, outcome, reason, retcode, value, durationMs, via }, { jid }) {
      const returned = value && readValue(value)
      return line(toValue({ jid, id, outcome, reason, retcode, return: returned, duration_ms: durationMs, via }))
    },
    end: () => '',
  }
}

/** A null `step` keeps to one line. */
function json(value: Value, step: string | null, margin: string): string {
  if (value === null || typeof value === 'boolean' || typeof value === 'bigint') return String(value)
  // JSON has no word for these, and the document must stay valid.
  if (value instanceof Float) return Number.isFinite(value.value) ? floatText(value.value) : `"${value.value}"`
  if (typeof value === 'string' || value instanceof Uint8Array) return inertJsonString(textOf(value))

  const inner = margin + (step ?? '')
  const [open, close] = isDict(value) ? '{}' : '[]'
  const items = isDict(value)
    ? [...value].map(([key, item]) => member(key, item, step, inner))
    : value.map((item) => inner + json(item, step, inner))
  if (step === null || items.length === 0) return `${open}${items.join(', ')}${close}`
  return `${open}\n${items.join(',\n')}\n${margin}${close}`
}

function member(key: Value, value: Value, step: string | null, margin: string): string {
  const name = key === null || typeof key === 'boolean' ? String(key) : textOf(key)
  return `${margin}${inertJsonString(name)}: ${json(value, step, margin)}`
}
