// Values as Python prints them.
import { Float, type Value } from './value.ts'

/** Python's `str()`. */
export function str(value: Value): string {
  return typeof value === 'string' ? value : repr(value)
}

/** Python's `repr()`. */
export function repr(value: Value): string {
  if (value === null) return 'None'
  if (typeof value === 'boolean') return value ? 'True' : 'False'
  if (typeof value === 'bigint') return value.toString()
  if (typeof value === 'string') return quote(value, /[\\'"]|(?! )[\p{C}\p{Z}]/gu)
  if (value instanceof Float) return floatText(value.value)
  if (value instanceof Uint8Array) return `b${quote(Buffer.from(value).toString('latin1'), /[\\'"]|[^ -~]/g)}`
  if (Array.isArray(value)) return `[${value.map(repr).join(', ')}]`
  return `{${[...value].map(([key, item]) => `${repr(key)}: ${repr(item)}`).join(', ')}}`
}

export function floatText(number: number): string {
  if (Number.isNaN(number)) return 'nan'
  if (!Number.isFinite(number)) return number > 0 ? 'inf' : '-inf'
  if (Object.is(number, -0)) return '-0.0'
  const size = Math.abs(number)
  if (size >= 1e16 || (size > 0 && size < 1e-4)) return number.toExponential().replace(/e([+-])(\d)$/, 'e$10$2')
  return Number.isInteger(number) ? `${number}.0` : String(number)
}

const ESCAPES: Record<string, string> = { '\\': '\\\\', '\n': '\\n', '\r': '\\r', '\t': '\\t' }

function quote(text: string, special: RegExp): string {
  const mark = text.includes("'") && !text.includes('"') ? '"' : "'"
  const body = text.replace(special, (char) => {
    if (char === "'" || char === '"') return char === mark ? `\\${char}` : char
    const code = char.codePointAt(0) ?? 0
    const [letter, width] = code < 0x100 ? ['x', 2] : code < 0x10000 ? ['u', 4] : ['U', 8]
    return ESCAPES[char] ?? `\\${letter}${code.toString(16).padStart(width, '0')}`
  })
  return mark + body + mark
}
