// Jinja's and Salt's filters on text.
import { posix } from 'node:path'
import { globToRegExp } from '../../../base/glob.ts'
import { escapeRegex, substitute } from '../../../value/python-regex.ts'
import { repeated } from '../arithmetic.ts'
import { signatures, variadic } from '../builtin.ts'
import { percentFormat } from '../format.ts'
import { asCount, asText, fail, type Item, itemsOf, show, truthy, tuple } from '../item.ts'
import { flags, withRegex } from '../regex.ts'
import { capitalize, center, join, replace, splitLines, strip } from '../text-methods.ts'

export const TEXT_FILTERS = [
  ...signatures<Item>({
    'string|safe': show,
    skip: () => '',
    upper: (item) => show(item).toUpperCase(),
    lower: (item) => show(item).toLowerCase(),
    capitalize: (item) => capitalize(show(item)),
    title: (item) => show(item).replace(/[^-\s({[<]+/g, capitalize),
    'trim(chars)': (item, chars = null) => strip(show(item), chars, 'both'),
    'center(width)': (item, width = 80n) => center(show(item), asCount(width), ' '),
    'replace(old, new, count)': (item, old, to, count = null) =>
      replace(show(item), show(old), show(to), asCount(count ?? -1n)),
    'indent(width, first, blank, indentfirst)': (item, width = 4n, first = false, blank = false, oldFirst = null) =>
      indent(
        asText(item),
        typeof width === 'string' ? width : repeated(' ', asCount(width)),
        truthy(oldFirst ?? first),
        truthy(blank),
      ),
    'truncate(length, killwords, end, leeway)': (item, length = 255n, midWord = false, end = '...', leeway = null) =>
      truncate(asText(item), asCount(length), truthy(midWord), asText(end), asCount(leeway ?? 5n)),
    'wordwrap(width, break_long_words, wrapstring, break_on_hyphens)': (
      item,
      width = 79n,
      breakLong = true,
      separator = null,
      hyphens = true,
    ) =>
      splitLines(asText(item))
        .flatMap((line) => wrap(line, asCount(width), truthy(breakLong), truthy(hyphens)))
        .join(asText(separator ?? '\n')),
    wordcount: (item) => BigInt(show(item).match(/[\p{L}\p{N}_]+/gu)?.length ?? 0),
    contains_whitespace: (item) => /\s/.test(asText(item)),
    to_snake_case: (item) =>
      asText(item)
        .replace(/(?<=\p{Ll})(?=\p{Lu})|(?<=.)(?=\p{Lu}\p{Ll})/gu, '_')
        .toLowerCase(),
    'to_camelcase(uppercamel)': (item, upper = false) =>
      asText(item)
        .split('_')
        .map((word, index) => (index > 0 || truthy(upper) ? capitalize(word) : word))
        .join(''),
    'substring_in_list(list_to_search)': (item, list) =>
      itemsOf(list).some((text) => asText(text).includes(asText(item))),
    'check_whitelist_blacklist(whitelist, blacklist)': (item, allowed = null, denied = null) =>
      !matchesAny(asText(item), denied) && (!truthy(allowed) || matchesAny(asText(item), allowed)),
    regex_escape: (item) => escapeRegex(asText(item)),
    'regex_search(rgx, ignorecase, multiline)': (item, pattern, ignoreCase = false, multiline = false) =>
      withRegex(pattern, flags(ignoreCase, multiline), (regex) => groups(regex, item)),
    'regex_match(rgx, ignorecase, multiline)': (item, pattern, ignoreCase = false, multiline = false) =>
      withRegex(pattern, flags(ignoreCase, multiline, true), (regex) => groups(regex, item)),
    'regex_replace(rgx, val, ignorecase, multiline)': (
      item,
      pattern,
      template,
      ignoreCase = false,
      multiline = false,
    ) =>
      withRegex(
        pattern,
        flags(ignoreCase, multiline),
        (regex) => substitute(regex, asText(template), asText(item)).text,
      ),
  }),
  ...variadic<Item>({
    format: (item, args, kwargs) => percentFormat(show(item), kwargs.size > 0 ? kwargs : tuple(args)),
    path_join: (item, args) => posix.join(...[item, ...args].map(asText)).replace(/(?<=.)\/$/, ''),
  }),
]

function groups(regex: RegExp, text: Item): Item {
  const match = regex.exec(asText(text))
  return match && tuple(match.slice(1).map((group) => group ?? null))
}

function matchesAny(text: string, patterns: Item): boolean {
  if (!truthy(patterns)) return false
  return (typeof patterns === 'string' ? [patterns] : itemsOf(patterns).map(asText)).some((pattern) => {
    if (globToRegExp(pattern).test(text)) return true
    return !/^[*?]/.test(pattern) && withRegex(`(?:${pattern})\\Z`, { anchored: true }, (regex) => regex.test(text))
  })
}

function indent(text: string, margin: string, first: boolean, blank: boolean): string {
  const lines = splitLines(`${text}\n`).map((line, index) =>
    (index === 0 ? first : blank || line !== '') ? margin + line : line,
  )
  return join(lines, '\n')
}

function truncate(text: string, length: number, midWord: boolean, end: string, leeway: number): string {
  const chars = [...text]
  if (length < end.length) fail(`truncate needs a length of at least ${end.length}`)
  if (chars.length <= length + leeway) return text
  const kept = chars.slice(0, length - end.length).join('')
  return (midWord ? kept : kept.replace(/ [^ ]*$/, '')) + end
}

/** As Python's textwrap does: greedily, dropping the spaces where it breaks. */
function wrap(text: string, width: number, breakLong: boolean, hyphens: boolean): string[] {
  if (width < 1) fail('wordwrap needs a width of at least 1')
  const boundary = hyphens
    ? /(?<=\s)(?=\S)|(?<=\S)(?=\s)|(?<=\p{L}-?\p{L}-)(?=\p{L}-?\p{L})/u
    : /(?<=\s)(?=\S)|(?<=\S)(?=\s)/
  const lines: string[] = []
  let line = ''
  const endLine = () => {
    if (line.trim() !== '') lines.push(line.trimEnd())
    line = ''
  }
  for (let chunk of text.split(boundary)) {
    while (breakLong && chunk.length > width) {
      const room = Math.max(0, width - line.length)
      line += chunk.slice(0, room)
      chunk = chunk.slice(room)
      endLine()
    }
    if (line.length + chunk.length > width) endLine()
    if (line !== '' || lines.length === 0 || chunk.trim() !== '') line += chunk
  }
  endLine()
  return lines.length > 0 ? lines : ['']
}
