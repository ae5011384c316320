// Filters that make or take numbers and booleans.
import { Float } from '../../../value/value.ts'
import { calculate, sum } from '../arithmetic.ts'
import { signatures } from '../builtin.ts'
import {
  asCount,
  asInteger,
  asNumber,
  asText,
  fail,
  type Item,
  isInteger,
  isList,
  isNumber,
  itemsOf,
  lengthOf,
  show,
  truthy,
  Undefined,
} from '../item.ts'
import { fixed, parseFloatText, parseInteger } from '../number-text.ts'

export const NUMBER_FILTERS = signatures<Item>({
  'int(default, base)': (item, fallback = 0n, base = 10n) => toInteger(item, asCount(base)) ?? fallback,
  'float(default)': (item, fallback = new Float(0)) => toFloat(item) ?? fallback,
  'to_num|str_to_num': (item) =>
    typeof item === 'string' ? (parseInteger(item) ?? toFloat(item) ?? item) : toInteger(item, 10),
  abs: (item) =>
    item instanceof Float ? new Float(Math.abs(item.value)) : asInteger(item) * (asInteger(item) < 0n ? -1n : 1n),
  'round(precision, method)': (item, places = 0n, method = 'common') => round(item, asCount(places), asText(method)),
  avg: (item) => (Array.isArray(item) ? calculate('/', sum(item), BigInt(item.length)) : toFloat(item)),
  is_hex: (item) => typeof item === 'string' && parseInteger(item, 16) !== null,
  to_bool: toBoolean,
  'exactly_n_true|exactly_one_true(amount)': (items, amount = 1n) =>
    itemsOf(items).filter(truthy).length === asCount(amount),
  'filesizeformat(binary)': (item, binary = false) => fileSize(asNumber(toFloat(item)), truthy(binary)),
  'human_to_bytes(default_unit, handle_metric)': (item, unit = 'B', metric = false) =>
    toBytes(show(item), asText(unit), truthy(metric)),
})

function toFloat(item: Item): Float | null {
  if (item instanceof Undefined) fail(item.reason)
  const number = typeof item === 'string' ? parseFloatText(item) : isNumber(item) ? asNumber(item) : null
  return number === null ? null : new Float(number)
}

function toInteger(item: Item, base: number): bigint | null {
  const exact = isInteger(item) ? BigInt(item) : typeof item === 'string' ? parseInteger(item, base) : null
  if (exact !== null) return exact
  const number = toFloat(item)?.value ?? Number.NaN
  return Number.isFinite(number) ? BigInt(Math.trunc(number)) : null
}

function toBoolean(item: Item): boolean {
  if (typeof item === 'string') return ['yes', '1', 'true'].includes(item.toLowerCase())
  if (isInteger(item)) return BigInt(item) > 0n
  return (isList(item) || item instanceof Map || item instanceof Undefined) && lengthOf(item) > 0
}

function round(item: Item, places: number, method: string): Item {
  const number = asNumber(item)
  const scale = 10 ** places
  if (method === 'ceil' || method === 'floor') return new Float(Math[method](number * scale) / scale + 0)
  if (method !== 'common') fail("round's method is common, ceil or floor")
  if (!Number.isFinite(number) || (isInteger(item) && places >= 0)) return item
  if (!Number.isFinite(10 ** -places)) return isInteger(item) ? 0n : new Float(0)
  const size =
    places >= 0
      ? Number(fixed(Math.abs(number), places))
      : Number(fixed(Math.abs(number) / 10 ** -places, 0)) * 10 ** -places
  const rounded = Math.sign(number) * size
  return isInteger(item) ? BigInt(rounded) : new Float(rounded)
}

const UNITS = 'bkmgtpezy'

function fileSize(bytes: number, binary: boolean): string {
  if (!Number.isFinite(bytes)) fail('filesizeformat needs a finite number')
  const base = binary ? 1024 : 1000
  if (bytes < base) return bytes === 1 ? '1 Byte' : `${Math.trunc(bytes)} Bytes`
  let power = 1
  while (power < UNITS.length - 1 && bytes >= base ** (power + 1)) power++
  const letter = power === 1 && !binary ? 'k' : UNITS.charAt(power).toUpperCase()
  return `${fixed(bytes / base ** power, 1)} ${letter}${binary ? 'iB' : 'B'}`
}

function toBytes(text: string, defaultUnit: string, metric: boolean): bigint {
  const [, digits = '', written] = /^([\d.]*)\s*(.*)$/s.exec(text.trim()) ?? []
  const unit = (written || defaultUnit).toLowerCase()
  if (!/^(?:b|[kmgtpezy](?:i?b)?)$/.test(unit)) return 0n
  const factor = (metric && unit.length === 2 ? 1000n : 1024n) ** BigInt(UNITS.indexOf(unit.charAt(0)))
  return toInteger(calculate('*', parseInteger(digits) ?? toFloat(digits) ?? 0n, factor), 10) ?? 0n
}
