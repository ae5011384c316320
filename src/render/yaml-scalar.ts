// What an unquoted YAML scalar means: version 1.1, but 0644 is 644 and a date is text, as in Salt.
import { limits } from '../base/limits.ts'
import { Float, type Value } from '../value/value.ts'

const WORDS = new Map<string, Value>([
  ...spellings(['yes', 'true', 'on'], true),
  ...spellings(['no', 'false', 'off'], false),
  ...spellings(['null', '~', ''], null),
])

function spellings(words: string[], value: Value): [string, Value][] {
  const capitalised = words.map((word) => word.charAt(0).toUpperCase() + word.slice(1))
  return [...words, ...capitalised, ...words.map((word) => word.toUpperCase())].map((word) => [word, value])
}

const INTEGER = /^[-+]?(?:0b_*[01][01_]*|0x_*[\da-fA-F][\da-fA-F_]*|0[0-7_]*|[1-9][\d_]*(?::[0-5]?\d)*)$/
const FLOAT = /^(?:(?:[-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)(?:[eE][-+]\d+)?|[-+]?\d[\d_]*(?::[0-5]?\d)+\.[\d_]*)$/
const NOT_FINITE = /^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/

/** Digits past `numberMaxChars` stay text, as reading them takes more than linear time. */
export function readScalar(text: string): Value {
  const word = text.length <= 5 ? WORDS.get(text) : undefined
  if (word !== undefined) return word
  if (!/^[-+.\d]/.test(text) || text.length > limits.numberMaxChars) return text
  if (INTEGER.test(text)) return readInteger(text)
  if (FLOAT.test(text)) return readFloat(text)
  if (NOT_FINITE.test(text))
    return new Float(/nan/i.test(text) ? Number.NaN : text.startsWith('-') ? -Infinity : Infinity)
  return text
}

function readInteger(text: string): bigint {
  let digits = text.replace(/^[-+]|_/g, '')
  // Salt drops leading zeros, so that a file's mode reads as it is written. Behind a sign they still mean octal.
  if (/^[-+]0[\d_]/.test(text)) digits = `0o${digits}`
  const size = digits.split(':').reduce((sum, part) => sum * 60n + BigInt(part), 0n)
  return text.startsWith('-') ? -size : size
}

function readFloat(text: string): Float {
  const parts = text.replace(/^[-+]|_/g, '').split(':')
  const size = parts.reduce((sum, part) => sum * 60 + Number(part), 0)
  return new Float(text.startsWith('-') ? -size : size)
}
