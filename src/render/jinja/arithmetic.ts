// Python's operators.
import { limits } from '../../base/limits.ts'
import { Float } from '../../value/value.ts'
import { without } from './compare.ts'
import { percentFormat } from './format.ts'
import {
  asNumber,
  bounded,
  checkCount,
  checkLength,
  fail,
  type Item,
  isInteger,
  isNumber,
  isTuple,
  itemsOf,
  kindOf,
  marked,
  show,
  typeName,
  Undefined,
} from './item.ts'

export function calculate(operator: string, left: Item, right: Item): Item {
  if (operator === '~') return bounded(show(left) + show(right))
  if (operator === '%' && typeof left === 'string') return bounded(percentFormat(left, right))
  if (isInteger(left) && isInteger(right) && operator !== '/' && !(operator === '**' && BigInt(right) < 0n))
    return onIntegers(operator, BigInt(left), BigInt(right))
  if (isNumber(left) && isNumber(right)) return new Float(onFloats(operator, asNumber(left), asNumber(right)))
  const result = onSequences(operator, left, right)
  if (result !== undefined) return bounded(result)
  for (const operand of [left, right]) if (operand instanceof Undefined) fail(operand.reason)
  const hint =
    operator === '+' && (typeof left === 'string' || typeof right === 'string') ? '; ~ joins them as text' : ''
  return fail(`cannot apply ${operator} to ${typeName(left)} and ${typeName(right)}${hint}`)
}

/** Python's `sum`. Sequences are added in halves, since adding them one by one would take quadratic time. */
export function sum(items: Item[], start: Item = 0n): Item {
  if (items.length < 2 || !(Array.isArray(start) || start instanceof Uint8Array))
    return items.reduce<Item>((total, item) => calculate('+', total, item), start)
  const half = Math.floor(items.length / 2)
  return calculate('+', sum(items.slice(0, half), start), sum(items.slice(half + 1), items[half]))
}

function onSequences(operator: string, left: Item, right: Item): Item | undefined {
  if (operator === '*')
    return isInteger(left) ? repeat(right, Number(left)) : isInteger(right) ? repeat(left, Number(right)) : undefined
  if (operator === '-' && Array.isArray(left) && (kindOf(left) === 'view' || kindOf(left) === 'set'))
    return marked('set', without(left, itemsOf(right)))
  if (operator !== '+') return undefined
  if (typeof left === 'string' && typeof right === 'string') return left + right
  if (left instanceof Uint8Array && right instanceof Uint8Array) return Buffer.concat([left, right])
  if (!Array.isArray(left) || !Array.isArray(right) || isTuple(left) !== isTuple(right)) return undefined
  return marked(kindOf(left), left.concat(right))
}

function repeat(item: Item, times: number): Item | undefined {
  if (typeof item === 'string') return repeated(item, times)
  if (!Array.isArray(item)) return undefined
  const length = item.length * Math.max(0, times)
  checkCount(length)
  return marked(
    kindOf(item),
    Array.from({ length }, (_, index) => item[index % item.length] ?? null),
  )
}

export function repeated(text: string, times: number): string {
  checkLength(text.length * times)
  return text === '' ? '' : text.repeat(Math.max(0, times))
}

const bits = (integer: bigint) => (integer >= -1n && integer <= 1n ? 0 : integer.toString(16).length * 4)

function onIntegers(operator: string, left: bigint, right: bigint): bigint {
  if (operator === '+') return left + right
  if (operator === '-') return left - right
  if (operator === '*' || operator === '**') {
    const size = operator === '*' ? bits(left) + bits(right) : bits(left) * Number(right)
    if (size > limits.templateIntegerMaxBits)
      fail(`an integer would have more than ${limits.templateIntegerMaxBits} bits`)
    return operator === '*' ? left * right : left ** right
  }
  if (right === 0n) fail('division by zero')
  const remainder = ((left % right) + right) % right
  return operator === '%' ? remainder : (left - remainder) / right
}

function onFloats(operator: string, left: number, right: number): number {
  if (operator === '+') return left + right
  if (operator === '-') return left - right
  if (operator === '*') return left * right
  if (operator === '**') return left === 0 && right < 0 ? fail('division by zero') : left ** right
  if (right === 0) fail('division by zero')
  if (operator === '/') return left / right
  const truncated = left % right
  const remainder = truncated === 0 ? 0 * right : truncated < 0 !== right < 0 ? truncated + right : truncated
  return operator === '%' ? remainder : Math.round((left - remainder) / right)
}
