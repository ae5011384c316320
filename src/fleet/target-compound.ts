// The grammar of compound targets: `not` binds tightest, then `and`, then `or`.
import { MusterError } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import { repr } from '../value/python-text.ts'

type Test<T> = (subject: T) => boolean

export const OPERATORS = new Set(['and', 'or', 'not', '(', ')'])

/** Parentheses need no spaces, but those that a word balances by itself, as in `E@(a|b)`, stay part of it. */
export function compoundWords(expression: string): string[] {
  return (expression.match(/\S+/g) ?? []).flatMap((word) => {
    const opening = /^(?:\(|(?:and|or|not)(?=\())*/.exec(word)?.[0] ?? ''
    const rest = word.slice(opening.length)
    const counted = rest.replace(/\\.|\[[^\]]{0,255}\]/g, '')
    const unbalanced = counted.split(')').length - counted.split('(').length
    let end = rest.length
    while (rest.length - end < unbalanced && rest[end - 1] === ')') end--
    return [...(opening.match(/\(|and|or|not/g) ?? []), rest.slice(0, end), ...rest.slice(end)].filter(Boolean)
  })
}

export function compileCompound<T>(expression: string, compileWord: (word: string) => Test<T>): Test<T> {
  const ahead = compoundWords(expression).reverse()
  const take = (word: string) => ahead.at(-1) === word && ahead.pop() !== undefined

  function fail(reason: string): never {
    throw new MusterError('usage', `malformed compound target ${repr(expression)}: ${reason}`)
  }

  function anyOf(depth: number): Test<T> {
    const tests = [allOf(depth)]
    while (take('or')) tests.push(allOf(depth))
    const next = ahead.at(-1)
    if (next !== undefined && next !== ')') fail(`put "and" or "or", in lower case, before ${repr(next)}`)
    return (subject) => tests.some((test) => test(subject))
  }

  /** `a not b` means `a and not b`. */
  function allOf(depth: number): Test<T> {
    const tests = [operand(depth)]
    while (take('and') || ahead.at(-1) === 'not') tests.push(operand(depth))
    return (subject) => tests.every((test) => test(subject))
  }

  function operand(depth: number): Test<T> {
    if (depth > limits.targetMaxDepth) fail(`it is nested more than ${limits.targetMaxDepth} deep`)
    const word = ahead.pop()
    if (word === undefined) fail('a target is missing at its end')
    if (word === 'not') {
      const test = operand(depth + 1)
      return (subject) => !test(subject)
    }
    if (word !== '(') return OPERATORS.has(word) ? fail(`a target is missing before "${word}"`) : compileWord(word)
    const test = anyOf(depth + 1)
    return take(')') ? test : fail('a "(" is not closed')
  }

  const test = anyOf(0)
  return ahead.length === 0 ? test : fail('a ")" has no "("')
}
