// Python's `%` operator and format specifications.
import { Float } from '../../value/value.ts'
import {
  asCount,
  asInteger,
  asMapping,
  asNumber,
  characters,
  checkLength,
  fail,
  type Item,
  isInteger,
  isNumber,
  isTuple,
  quote,
  show,
  typeName,
} from './item.ts'
import { floatDigits } from './number-text.ts'

interface Specification {
  fill: string
  align: string
  sign: string
  alternate: boolean
  width: number
  grouping: string
  precision: number | undefined
  type: string
}

const DIRECTIVE = /%(?:\(([^)]*)\))?([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?[hlL]?(.?)/gs

export function percentFormat(template: string, operand: Item): string {
  const pending = Array.isArray(operand) && isTuple(operand) ? operand.toReversed() : [operand]
  const next = () => (pending.length > 0 ? (pending.pop() ?? null) : fail('not enough arguments for format string'))
  const count = (digits: string) => (digits === '*' ? asCount(next()) : Number(digits))
  const named = (key: string) =>
    asMapping(operand).has(key) ? (asMapping(operand).get(key) ?? null) : fail(`no key ${quote(key)}`)
  let length = 0
  const text = template.replace(
    DIRECTIVE,
    (all, key: string | undefined, flags: string, size: string, places: string | undefined, type: string) => {
      if (all === '%%') return '%'
      if (!/[srac]|[diuoxXeEfFgG]/.test(type)) fail(`unsupported format ${quote(all)}; write %% for a percent sign`)
      const [width, precision] = [count(size), places === undefined ? undefined : count(places)]
      const piece = directive(key === undefined ? next() : named(key), flags, { width, precision, type })
      length += piece.length
      checkLength(length)
      return piece
    },
  )
  const isSubscriptable = operand instanceof Map || (Array.isArray(operand) && !isTuple(operand))
  return pending.length === 0 || isSubscriptable ? text : fail('not all arguments converted during string formatting')
}

function directive(
  item: Item,
  flags: string,
  { width, precision, type }: Pick<Specification, 'width' | 'precision' | 'type'>,
): string {
  const left = flags.includes('-') || width < 0
  const zeros = flags.includes('0') && !left && !'srac'.includes(type)
  const spec = {
    fill: zeros ? '0' : ' ',
    align: left ? '<' : zeros ? '=' : '>',
    sign: flags.includes('+') ? '+' : flags.includes(' ') ? ' ' : '',
    alternate: flags.includes('#'),
    width: Math.abs(width),
    grouping: '',
    precision,
    type: 'iu'.includes(type) ? 'd' : type,
  }
  if ('sra'.includes(type)) return formatText(type === 's' ? show(item) : quote(item), spec)
  if (type === 'c' && typeof item === 'string') return formatText(item, spec)
  return formatNumber(spec.type === 'd' && item instanceof Float ? BigInt(Math.trunc(item.value)) : item, spec)
}

const SPECIFICATION = /^(?:(.)?([<>=^]))?([-+ ]?)(#?)(0?)(\d*)([,_]?)(?:\.(\d+))?([bcdeEfFgGnosxX%]?)$/su

/** Python's `format(item, specification)`. */
export function formatItem(item: Item, specification: string): string {
  if (specification === '') return show(item)
  const [all, fill, align, sign = '', hash, zero, width, grouping = '', places, type = ''] =
    SPECIFICATION.exec(specification) ?? []
  const suits = typeof item === 'string' ? /^s?$/.test(type) : isNumber(item) && type !== 's'
  if (all === undefined || !suits) fail(`${quote(specification)} is no format for ${typeName(item)}`)
  const spec = {
    fill: fill ?? (zero || ' '),
    align: align ?? (typeof item === 'string' ? '<' : zero ? '=' : '>'),
    sign: sign === '-' ? '' : sign,
    alternate: hash === '#',
    width: Number(width),
    grouping,
    precision: places === undefined ? undefined : Number(places),
    type: isInteger(item) && /^n?$/.test(type) ? 'd' : type,
  }
  return typeof item === 'string' ? formatText(item, spec) : formatNumber(item, spec)
}

function formatText(text: string, spec: Specification): string {
  return pad('', spec.precision === undefined ? text : [...text].slice(0, spec.precision).join(''), spec)
}

const RADIXES: Record<string, number> = { b: 2, o: 8, d: 10, x: 16 }

function characterAt(code: number): string {
  return code >= 0 && code <= 0x10ffff ? String.fromCodePoint(code) : fail(`no character has the number ${code}`)
}

function formatNumber(item: Item, spec: Specification): string {
  const type = spec.type.toLowerCase()
  if (type === 'c') return pad('', characterAt(asCount(item)), spec)
  const radix = RADIXES[type]
  const number = asNumber(item)
  checkLength(spec.precision ?? 0)
  let digits = radix
    ? asInteger(item)
        .toString(radix)
        .replace('-', '')
        .padStart(spec.precision ?? 0, '0')
    : floatDigits(Math.abs(number), type, spec.precision)
  if (spec.grouping) {
    const group = radix && radix !== 10 ? /\B(?=(?:\w{4})+$)/g : /\B(?=(?:\d{3})+$)/g
    digits = digits.replace(radix ? /.+/ : /^\d+/, (whole) => whole.replace(group, spec.grouping))
  }
  const sign = number < 0 || Object.is(number, -0) ? '-' : spec.sign
  const prefix = spec.alternate && radix && radix !== 10 ? `0${spec.type}` : ''
  return pad(sign + prefix, type === spec.type ? digits : digits.toUpperCase(), spec)
}

export function pad(
  prefix: string,
  body: string,
  { fill, align, width }: Pick<Specification, 'fill' | 'align' | 'width'>,
): string {
  checkLength(width)
  const room = Math.max(0, width - prefix.length - characters(body).length)
  if (align === '=') return prefix + fill.repeat(room) + body
  const before = align === '<' ? 0 : align === '^' ? Math.floor(room / 2) : room
  return fill.repeat(before) + prefix + body + fill.repeat(room - before)
}
