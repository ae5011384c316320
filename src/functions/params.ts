// Parameter types. One declaration gives a function's argument binding, its validation and its documentation.
import { parseDurationMs, TIMER_MAX_MS } from '../base/duration.ts'
import { isNameUnlessBoolean, type NameTest } from '../value/name-test.ts'
import { repr, str } from '../value/python-text.ts'
import { type Dict, Float, isDict, type Plain, toValue, type Value } from '../value/value.ts'

export interface Param<T> {
  /** Completes "must be ...". */
  readonly expects: string
  /** Whether a command-line word stays text. Otherwise it is first parsed as Salt parses it. */
  readonly verbatim: boolean
  /** Which parts of a parsed word stay text. `keys` starts with the argument's name. */
  readonly isName?: NameTest
  /** `rest` takes the remaining positional arguments as a list, and `keywords` the unknown keywords as a dict. */
  readonly kind: 'required' | 'optional' | 'rest' | 'keywords'
  /** What an absent argument stands for, as `sys.doc` shows it. */
  readonly fallback: Value
  /** What the parameter means, where its name does not say. `sys.doc` and the reference show it. */
  readonly help?: string
  /** Takes `undefined` for an absent argument. Gives null if the value does not fit. */
  read(value: Value | undefined): { value: T } | null
}

export interface RequiredParam<T> extends Param<T> {
  /** Absent and None are both `undefined`. */
  optional(): Param<T | undefined>
  default(fallback: Plain): Param<T>
}

/** Makes a parameter type. `convert` gives `undefined` for a value that does not fit. */
export function param<T>(
  expects: string,
  verbatim: boolean,
  convert: (value: Value) => T | undefined,
  isName?: NameTest,
): RequiredParam<T> {
  const read = (given: Value | undefined) => {
    const value = given === undefined ? undefined : convert(given)
    return value === undefined ? null : { value }
  }
  const base = { expects, verbatim, isName, fallback: null }
  return {
    ...base,
    kind: 'required',
    read,
    optional: () => ({
      ...base,
      kind: 'optional',
      read: (given) => (given === undefined || given === null ? { value: undefined } : read(given)),
    }),
    default(plain) {
      const fallback = toValue(plain)
      const readOrDefault = (given: Value | undefined) =>
        read(given) ?? ((given ?? null) === null ? read(fallback) : null)
      return { ...base, kind: 'optional', fallback, read: readOrDefault }
    },
  }
}

export const withHelp = <T>(type: Param<T>, help: string): Param<T> => ({ ...type, help })

function asText(value: Value): string | undefined {
  return value === null || (typeof value === 'object' && !(value instanceof Float)) ? undefined : str(value)
}

function asNumber(value: Value): number | undefined {
  const digits = asText(value)?.trim()
  return digits && Number.isFinite(Number(digits)) ? Number(digits) : undefined
}

/** Anything, read as Salt reads it. */
export const anything = () => param<Value>('any value', false, (value) => value)

/** As `anything`, for what holds only names and versions: `007` and `1.10` stay as they are typed. */
export const names = () => param<Value>('any value', false, (value) => value, isNameUnlessBoolean)

export const text = () => param('text', true, asText)

/** Text, or bytes from a caller that has them. */
export const textOrBytes = () => param('text', true, (value) => (value instanceof Uint8Array ? value : asText(value)))

export const flag = () =>
  param('True or False', false, (value) => {
    if (typeof value === 'boolean') return value
    return /^(true|1)$/i.test(str(value)) ? true : /^(false|0)$/i.test(str(value)) ? false : undefined
  })

export const integer = () =>
  param('a whole number', false, (value) => (Number.isSafeInteger(asNumber(value)) ? asNumber(value) : undefined))

export const number = () => param('a number', false, asNumber)

export const seconds = () =>
  param('seconds or a duration such as 5m, under 24d', true, (value) => {
    try {
      const ms = parseDurationMs(str(value), 'duration')
      return ms <= TIMER_MAX_MS ? ms / 1000 : undefined
    } catch {
      return undefined
    }
  })

/** Permission bits. `644`, `0644` and `0o644` are all octal, whether text or a number. */
export const octal = () =>
  param('an octal mode such as 644', true, (value) => {
    const digits = /^['"]?(?:0o)?0*([0-7]{1,4})['"]?$/.exec(str(value))?.[1]
    return digits === undefined ? undefined : Number.parseInt(digits, 8)
  })

export const oneOf = <const T extends string>(...choices: T[]) =>
  param(`one of ${choices.map(repr).join(', ')}`, true, (value) => choices.find((choice) => choice === value))

/** As `oneOf`, for choices in lower case that may be written in any. */
export const oneOfAnyCase = <const T extends string>(...choices: T[]) =>
  param(oneOf(...choices).expects, true, (value) => choices.find((choice) => choice === str(value).toLowerCase()))

export const dict = () => param<Dict>('a dict', false, (value) => (isDict(value) ? value : undefined))

function readEach<T>(item: Param<T>, values: Value[]): T[] | undefined {
  const items = values.flatMap((value) => item.read(value) ?? [])
  return items.length === values.length ? items.map(({ value }) => value) : undefined
}

/** A list, comma-separated text, or a single item. */
export const listOf = <T>(item: Param<T>) =>
  param(
    `a list, each item ${item.expects}`,
    false,
    (value) => {
      if (value === null) return undefined
      if (typeof value !== 'string') return readEach(item, Array.isArray(value) ? value : [value])
      return readEach(
        item,
        value
          .split(',')
          .map((part) => part.trim())
          .filter(Boolean),
      )
    },
    item.verbatim ? isNameUnlessBoolean : item.isName,
  )

/** Python's `*args`. The parameters after it are keywords only. */
export function rest<T>(item: Param<T>): Param<T[]> {
  return {
    expects: item.expects,
    verbatim: item.verbatim,
    kind: 'rest',
    fallback: null,
    read(given) {
      const value = readEach(item, Array.isArray(given) ? given : [])
      return value ? { value } : null
    },
  }
}

/** Python's `**kwargs`. */
export function keywords(isName?: NameTest): Param<Dict> {
  const read = (given: Value | undefined) => ({ value: isDict(given) ? given : new Map() })
  return { expects: 'any value', verbatim: false, isName, kind: 'keywords', fallback: null, read }
}
