// What may follow `is`.
import { Float } from '../../value/value.ts'
import { calculate } from './arithmetic.ts'
import { type Builtin, signatures, variadic } from './builtin.ts'
import { COMPARISONS, equal } from './compare.ts'
import { asText, Callable, type Item, isIterable, isList, isNumber, kindOf, show, Undefined, used } from './item.ts'
import { flags, withRegex } from './regex.ts'
import { isLower, isUpper } from './text-methods.ts'

const ALIASES: Record<string, string> = {
  '==': '|eq|equalto',
  '!=': '|ne',
  '<': '|lt|lessthan',
  '<=': '|le',
  '>': '|gt|greaterthan',
  '>=': '|ge',
}

export const TESTS: [string, Builtin<Item>][] = [
  ...signatures<Item>(
    Object.fromEntries(
      [...COMPARISONS].map(([operator, compare]) => [`${operator}${ALIASES[operator] ?? ''}(other)`, compare]),
    ),
  ),
  ...signatures<Item>({
    defined: (item) => !(item instanceof Undefined),
    undefined: (item) => item instanceof Undefined,
    none: (item) => item === null,
    true: (item) => item === true,
    false: (item) => item === false,
    boolean: (item) => typeof item === 'boolean',
    integer: (item) => typeof item === 'bigint',
    float: (item) => item instanceof Float,
    number: isNumber,
    string: (item) => typeof item === 'string',
    mapping: (item) => item instanceof Map,
    list: isList,
    iterable: (item) => isIterable(item) || used(item) instanceof Undefined,
    sequence: (item) => isIterable(item) && !(Array.isArray(item) && kindOf(item) === 'generator'),
    callable: (item) => item instanceof Callable,
    escaped: () => false,
    odd: (item) => equal(calculate('%', item, 2n), 1n),
    even: (item) => equal(calculate('%', item, 2n), 0n),
    'divisibleby(num)': (item, divisor) => equal(calculate('%', item, divisor), 0n),
    lower: (item) => isLower(show(item)),
    upper: (item) => isUpper(show(item)),
    'sameas(other)': (item, other) => item === other,
    'match(rgx, ignorecase, multiline)': (text, pattern, ignoreCase = false, multiline = false) =>
      withRegex(pattern, flags(ignoreCase, multiline, true), (regex) => regex.test(asText(text))),
  }),
  ...variadic<Item>({
    filter: (name, _args, _kwargs, library) => library.defines('filter', show(name)),
    test: (name, _args, _kwargs, library) => library.defines('test', show(name)),
  }),
]
