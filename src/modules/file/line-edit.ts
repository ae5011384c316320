// The edit that the function and the state `file.line` both make.

import { MusterError } from '../../base/errors.ts'
import type { Arguments } from '../../functions/declare.ts'
import { flag, oneOfAnyCase, param, text } from '../../functions/params.ts'
import { pythonRegExp } from '../../value/python-regex.ts'
import { splitLines, withLf } from './line-ends.ts'

const END = oneOfAnyCase('start', 'end')

export const lineParams = {
  content: text().optional(),
  match: text().optional(),
  mode: oneOfAnyCase('ensure', 'replace', 'delete', 'insert'),
  location: param(
    END.expects,
    true,
    (value) => END.read(Array.isArray(value) && value.length === 1 ? value[0] : value)?.value,
  ).optional(),
  before: text().optional(),
  after: text().optional(),
  show_changes: flag().default(true),
  backup: flag().default(false),
  quiet: flag().default(false),
  indent: flag().default(true),
}

type LineArguments = Arguments<typeof lineParams>

/** A pattern is a fragment of the line, or a regular expression. */
function matcher(pattern: string): (line: string) => boolean {
  try {
    const regex = pythonRegExp(pattern)
    return (line) => line.includes(pattern) || regex.test(line)
  } catch {
    return (line) => line.includes(pattern)
  }
}

/** The suffix of a backup. It includes the time, so that no backup replaces another. */
export function backupOf({ backup }: LineArguments): string {
  const local = new Date(Date.now() - new Date().getTimezoneOffset() * 60_000)
  return backup ? `.${local.toISOString().slice(0, 19).replace(/[T:]/g, '-')}` : ''
}

function anchor(lines: string[], key: string, pattern: string | undefined, content: string[]): number | undefined {
  if (pattern === undefined) return undefined
  const matches = matcher(pattern)
  const all = [...lines.entries()].filter(([, line]) => matches(line))
  // The content may match the pattern too once it has been inserted, so its own lines do not count.
  const found = all.length > 1 ? all.filter(([, line]) => !content.some((own) => own.trim() === line.trim())) : all
  if (found.length !== 1) throw new MusterError('failed', `'${key}' must match one line, and matches ${all.length}.`)
  return found[0]?.[0]
}

function indented([first = '', ...rest]: string[], model: string | undefined, { indent }: LineArguments): string[] {
  return [indent ? (/^[ \t]*/.exec(model ?? '')?.[0] ?? '') + first.trimStart() : first, ...rest]
}

const standsAt = (lines: string[], index: number, content: string[]) =>
  content.every((line, offset) => lines[index + offset]?.trim() === line.trim())

function place(lines: string[], content: string[], args: LineArguments): string[] {
  const follows = (index: number) => standsAt(lines, index + 1, content)
  const precedes = (index: number) => standsAt(lines, index - content.length, content)
  const put = (index: number, model: number, replaced = 0) =>
    lines.toSpliced(index, replaced, ...indented(content, lines[model], args))
  const isInsert = args.mode === 'insert'
  if (args.location && (isInsert || (args.before ?? args.after) === undefined)) {
    if (args.location === 'start') return follows(-1) ? lines : [...content, ...lines]
    return precedes(lines.length) ? lines : put(lines.length, lines.length - 1)
  }
  const [after, before] = [anchor(lines, 'after', args.after, content), anchor(lines, 'before', args.before, content)]
  if (after !== undefined && before !== undefined) {
    if (before <= after) throw new MusterError('failed', "The line of 'before' must come later than that of 'after'.")
    if (isInsert) return precedes(before) ? lines : put(before, before)
    if (lines.some((_, index) => standsAt(lines, index, content))) return lines
    if (before - after > 2) throw new MusterError('failed', "More than one line lies between 'after' and 'before'.")
    return put(after + 1, after, before - after - 1)
  }
  if (after !== undefined) return follows(after) ? lines : put(after + 1, after)
  if (before !== undefined) return precedes(before) ? lines : put(before, isInsert ? before : Math.max(before - 1, 0))
  throw new MusterError('usage', `The mode ${args.mode} needs before, after or location.`)
}

export function lineChange(args: LineArguments): (lines: string[]) => string[] {
  const pattern = args.match ?? args.content?.replace(/\r?\n$/, '')
  if (!pattern || (args.mode !== 'delete' && args.content === undefined))
    throw new MusterError('usage', `The mode ${args.mode} needs content${args.mode === 'delete' ? ' or match' : ''}.`)
  if (['delete', 'replace'].includes(args.mode) && !args.match && (args.before ?? args.after) !== undefined)
    throw new MusterError('usage', `The mode ${args.mode} does not go by before or after. Name the line with match.`)
  const content = splitLines(withLf(args.content || '\n'))
  const matches = matcher(pattern)
  return (lines) => {
    if (args.mode === 'delete') return lines.filter((each) => !matches(each))
    if (args.mode !== 'replace') return place(lines, content, args)
    const first = lines.findIndex(matches)
    const own = indented(content, lines[first], args)
    const matching = own.findIndex(matches)
    if (matching < 0) return lines.flatMap((each) => (matches(each) ? indented(content, each, args) : each))
    // Salt replaces the first match in each run, and so never gets past content that matches.
    const isThere = own.every((line, offset) => lines[first - matching + offset] === line)
    return first < 0 || isThere ? lines : lines.toSpliced(first, 1, ...own)
  }
}
