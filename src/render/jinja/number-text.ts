// Numbers to and from text, as Python has them.

import { limits } from '../../base/limits.ts'
import { floatText } from '../../value/python-text.ts'

/** Python's `int(text, base)`; null where that raises. */
export function parseInteger(text: string, base = 10): bigint | null {
  const [, sign, written = ''] = /^([-+]?)([\da-z]+(?:_[\da-z]+)*)$/.exec(text.trim().toLowerCase()) ?? []
  const prefixed = { '0b': 2, '0o': 8, '0x': 16 }[written.slice(0, 2)]
  const radix = base === 0 ? (prefixed ?? 10) : base
  const digits = [...written.slice(prefixed === radix ? 2 : 0).replaceAll('_', '')].map((digit) =>
    Number.parseInt(digit, radix),
  )
  if (digits.length === 0 || digits.length > limits.numberMaxChars || digits.some(Number.isNaN)) return null
  const size = digits.reduce((sum, digit) => sum * BigInt(radix) + BigInt(digit), 0n)
  return sign === '-' ? -size : size
}

/** Python's `float(text)`; null where that raises. */
export function parseFloatText(text: string): number | null {
  const bare = text
    .trim()
    .toLowerCase()
    .replace(/(?<=\d)_(?=\d)/g, '')
  if (/^[-+]?nan$/.test(bare)) return Number.NaN
  if (/^[-+]?inf(?:inity)?$/.test(bare)) return bare.startsWith('-') ? -Infinity : Infinity
  return /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/.test(bare) ? Number(bare) : null
}

/** JavaScript rounds an exact tie up, and Python to the even digit. */
function toEven(exact: string, kept: number, roundedUp: string): string {
  const head = exact.slice(0, kept).replace(/\.$/, '')
  const [, exponent] = /^\.?50*(e.*|)$/.exec(exact.slice(kept)) ?? []
  return exponent !== undefined && /[02468]$/.test(head) ? head + exponent : roundedUp
}

const PLACES_MAX = 99

/** `size` is finite and not negative. */
export function fixed(size: number, places: number): string {
  const kept = Math.min(places, PLACES_MAX)
  if (size >= 1e21) return `${BigInt(size)}${kept > 0 ? '.' : ''}${'0'.repeat(kept)}`
  const exact = size.toFixed(PLACES_MAX + 1)
  return toEven(exact, exact.indexOf('.') + 1 + kept, size.toFixed(kept))
}

function scientific(size: number, places: number): string {
  const kept = Math.min(places, PLACES_MAX)
  return toEven(size.toExponential(PLACES_MAX + 1), kept + 2, size.toExponential(kept)).replace(
    /e([-+])(\d)$/,
    'e$10$2',
  )
}

/** The digits for a format type such as `f`, `e`, `g` or `%`, or for none. */
export function floatDigits(size: number, type: string, precision: number | undefined): string {
  if (!Number.isFinite(size) || (type === '' && precision === undefined)) return floatText(size)
  if (type === 'f') return fixed(size, precision ?? 6)
  if (type === '%') return `${fixed(size * 100, precision ?? 6)}%`
  if (type === 'e') return scientific(size, precision ?? 6)
  const significant = Math.max(1, precision ?? 6)
  const long = scientific(size, significant - 1)
  const exponent = Number(long.split('e')[1])
  const isShort = exponent >= -4 && exponent < significant - (type === '' ? 1 : 0)
  const text = (isShort ? fixed(size, significant - 1 - exponent) : long).replace(/(?:\.0*|(\.\d*?)0+)(?=e|$)/, '$1')
  return type === '' && /^\d+$/.test(text) ? `${text}.0` : text
}
