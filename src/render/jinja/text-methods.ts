// The methods of Python's str and bytes, but for `format`.
import { repeated } from './arithmetic.ts'
import { type Method, signatures } from './builtin.ts'
import { pad } from './format.ts'
import {
  asCount,
  asText,
  characters,
  checkLength,
  fail,
  type Item,
  isTuple,
  itemsOf,
  quote,
  truthy,
  tuple,
} from './item.ts'

export function strip(text: string, chars: Item, sides: 'start' | 'end' | 'both'): string {
  if (chars === null) return sides === 'start' ? text.trimStart() : sides === 'end' ? text.trimEnd() : text.trim()
  const unwanted = new Set(asText(chars))
  const all = [...text]
  const start = sides === 'end' ? 0 : all.findIndex((char) => !unwanted.has(char))
  const end = sides === 'start' ? all.length : all.findLastIndex((char) => !unwanted.has(char)) + 1
  return start < 0 ? '' : all.slice(start, end).join('')
}

const LINE_BREAKS = '\\n\\r\\v\\f\\x1c-\\x1e\\x85\\u2028\\u2029'
const LINE = new RegExp(`([^${LINE_BREAKS}]*)(?:\\r\\n|[${LINE_BREAKS}]|$)`, 'g')

export function splitLines(text: string, keepEnds = false): string[] {
  return [...text.matchAll(LINE)].filter(([all]) => all !== '').map(([all, line = '']) => (keepEnds ? all : line))
}

export function replace(text: string, old: string, replacement: string, count: number): string {
  const parts = old === '' ? ['', ...text, ''] : text.split(old)
  if (count < 0 || count >= parts.length - 1) return join(parts, replacement)
  return join(parts.slice(0, count + 1), replacement) + old + parts.slice(count + 1).join(old)
}

export function join(parts: string[], separator: string): string {
  checkLength(parts.reduce((length, part) => length + part.length + separator.length, 0))
  return parts.join(separator)
}

export const capitalize = (text: string) => text.toLowerCase().replace(/^./su, (char) => char.toUpperCase())
export const isLower = (text: string) => /\p{Ll}/u.test(text) && !/[\p{Lu}\p{Lt}]/u.test(text)
export const isUpper = (text: string) => /\p{Lu}/u.test(text) && !/[\p{Ll}\p{Lt}]/u.test(text)
const title = (text: string) => text.replace(/\p{Cased}+/gu, capitalize)

export function center(text: string, width: number, fill: string): string {
  const room = Math.max(0, width - characters(text).length)
  const before = Math.floor(room / 2) + (room & width & 1)
  return repeated(fill, before) + text + repeated(fill, room - before)
}

function split(text: string, separator: Item, most: number, fromEnd: boolean): string[] {
  if (separator === '') fail('the separator is empty')
  const parts = separator === null ? (text.match(/\S+/g) ?? []) : text.split(asText(separator))
  if (most < 0 || most >= parts.length) return parts
  const at = fromEnd ? parts.length - most : most
  const [head, tail] = [parts.slice(0, at), parts.slice(at)]
  if (separator !== null)
    return fromEnd ? [head.join(asText(separator)), ...tail] : [...head, tail.join(asText(separator))]
  const offset = [...text.matchAll(/\S+/g)][at]?.index
  return fromEnd ? [text.slice(0, offset).trimEnd(), ...tail] : [...head, text.slice(offset)]
}

function partition(text: string, separator: string, at: number, whenAbsent: Item[]): Item[] {
  if (separator === '') fail('the separator is empty')
  return tuple(at < 0 ? whenAbsent : [text.slice(0, at), separator, text.slice(at + separator.length)])
}

function between(text: string, start: Item, end: Item): string {
  const part = characters(text).slice(start === null ? 0 : asCount(start), end === null ? undefined : asCount(end))
  return typeof part === 'string' ? part : part.join('')
}

function find(text: string, wanted: Item, start: Item, end: Item, last: boolean): bigint {
  const part = between(text, start, end)
  const at = last ? part.lastIndexOf(asText(wanted)) : part.indexOf(asText(wanted))
  return at < 0 ? -1n : BigInt(characters(between(text, 0n, start ?? 0n) + part.slice(0, at)).length)
}

const found = (at: bigint) => (at < 0n ? fail('substring not found') : at)
const choices = (item: Item) => (Array.isArray(item) && isTuple(item) ? item : [item]).map(asText)

function expandTabs(text: string, size: number): string {
  const stop = (cell: string) => cell + repeated(' ', size > 0 ? size - (cell.length % size) : 0)
  return text.replace(/(?<=^|[\t\r\n])([^\t\r\n]*)\t/g, (_, cell: string) => stop(cell))
}

const ENCODINGS = new Map<string, BufferEncoding>([
  ['utf8', 'utf8'],
  ['ascii', 'ascii'],
  ['latin1', 'latin1'],
  ['iso88591', 'latin1'],
  ['utf16le', 'utf16le'],
])

function encodingNamed(name: Item): BufferEncoding {
  return ENCODINGS.get(asText(name).toLowerCase().replace(/[-_]/g, '')) ?? fail(`unknown encoding ${quote(name)}`)
}

/** What an encoding cannot hold is an error, as in Python, or else goes as `errors` says. */
function encode(text: string, encoding: BufferEncoding, errors: Item): Buffer {
  const unfit = { ascii: /[^\0-\x7f]/gu, latin1: /[^\0-\xff]/gu }[String(encoding)]
  return Buffer.from(unfit ? text.replace(unfit, () => standIn('?', encoding, errors)) : text, encoding)
}

function decode(bytes: Buffer, encoding: BufferEncoding, errors: Item): string {
  const text =
    encoding === 'ascii' ? bytes.toString('latin1').replace(/[^\0-\x7f]/g, '\ufffd') : bytes.toString(encoding)
  if (Buffer.from(text, encoding).equals(bytes)) return text
  return text.replaceAll('\ufffd', standIn('\ufffd', encoding, errors))
}

function standIn(replacement: string, encoding: string, errors: Item): string {
  if (errors === 'replace' || errors === 'ignore') return errors === 'replace' ? replacement : ''
  return fail(`this is not ${encoding} text; name another encoding, or give errors='replace' or 'ignore'`)
}

export const TEXT_METHODS = new Map<string, Method<string>>(
  signatures<string>({
    upper: (text) => text.toUpperCase(),
    'lower|casefold': (text) => text.toLowerCase(),
    title,
    capitalize,
    swapcase: (text) =>
      text.replace(/\p{Cased}/gu, (char) => (isLower(char) ? char.toUpperCase() : char.toLowerCase())),
    'strip(chars)': (text, chars = null) => strip(text, chars, 'both'),
    'lstrip(chars)': (text, chars = null) => strip(text, chars, 'start'),
    'rstrip(chars)': (text, chars = null) => strip(text, chars, 'end'),
    'split(sep, maxsplit)': (text, separator = null, most = -1n) => split(text, separator, asCount(most), false),
    'rsplit(sep, maxsplit)': (text, separator = null, most = -1n) => split(text, separator, asCount(most), true),
    'splitlines(keepends)': (text, keepEnds = false) => splitLines(text, truthy(keepEnds)),
    'partition(sep)': (text, sep) => partition(text, asText(sep), text.indexOf(asText(sep)), [text, '', '']),
    'rpartition(sep)': (text, sep) => partition(text, asText(sep), text.lastIndexOf(asText(sep)), ['', '', text]),
    'join(iterable)': (text, items) => join(itemsOf(items).map(asText), text),
    'replace(old, new, count)': (text, old, to, count = -1n) => replace(text, asText(old), asText(to), asCount(count)),
    'startswith(prefix, start, end)': (text, prefix, start = null, end = null) =>
      choices(prefix).some((choice) => between(text, start, end).startsWith(choice)),
    'endswith(suffix, start, end)': (text, suffix, start = null, end = null) =>
      choices(suffix).some((choice) => between(text, start, end).endsWith(choice)),
    'removeprefix(prefix)': (text, prefix) =>
      text.startsWith(asText(prefix)) ? text.slice(asText(prefix).length) : text,
    'removesuffix(suffix)': (text, suffix) =>
      text.endsWith(asText(suffix)) ? text.slice(0, text.length - asText(suffix).length) : text,
    'find(sub, start, end)': (text, sub, start = null, end = null) => find(text, sub, start, end, false),
    'rfind(sub, start, end)': (text, sub, start = null, end = null) => find(text, sub, start, end, true),
    'index(sub, start, end)': (text, sub, start = null, end = null) => found(find(text, sub, start, end, false)),
    'rindex(sub, start, end)': (text, sub, start = null, end = null) => found(find(text, sub, start, end, true)),
    'count(sub, start, end)': (text, sub, start = null, end = null) =>
      BigInt(between(text, start, end).split(asText(sub)).length + (sub === '' ? 1 : -1)),
    'ljust(width, fillchar)': (text, width, fill = ' ') =>
      pad('', text, { fill: asText(fill), align: '<', width: asCount(width) }),
    'rjust(width, fillchar)': (text, width, fill = ' ') =>
      pad('', text, { fill: asText(fill), align: '>', width: asCount(width) }),
    'center(width, fillchar)': (text, width, fill = ' ') => center(text, asCount(width), asText(fill)),
    'zfill(width)': (text, width) =>
      pad(/^[-+]?/.exec(text)?.[0] ?? '', text.replace(/^[-+]/, ''), { fill: '0', align: '=', width: asCount(width) }),
    'expandtabs(tabsize)': (text, size = 8n) => expandTabs(text, asCount(size)),
    'encode(encoding, errors)': (text, encoding = 'utf8', errors = null) =>
      encode(text, encodingNamed(encoding), errors),
    'isdigit|isdecimal': (text) => /^\p{Nd}+$/u.test(text),
    isnumeric: (text) => /^\p{N}+$/u.test(text),
    isalpha: (text) => /^\p{L}+$/u.test(text),
    isalnum: (text) => /^[\p{L}\p{N}]+$/u.test(text),
    isspace: (text) => /^\s+$/.test(text),
    isascii: (text) => /^\p{ASCII}*$/u.test(text),
    isprintable: (text) => !/(?! )[\p{C}\p{Z}]/u.test(text),
    isidentifier: (text) => /^[\p{ID_Start}_]\p{ID_Continue}*$/u.test(text),
    istitle: (text) => /\p{Cased}/u.test(text) && title(text) === text,
    islower: isLower,
    isupper: isUpper,
  }),
)

export const BYTES_METHODS = new Map<string, Method<Uint8Array>>(
  signatures<Uint8Array>({
    'decode(encoding, errors)': (bytes, encoding = 'utf8', errors = null) =>
      decode(Buffer.from(bytes), encodingNamed(encoding), errors),
    hex: (bytes) => Buffer.from(bytes).toString('hex'),
  }),
)
