// The edit that the function and the state `file.line` both make.
import type { Arguments } from '../../core/declare.ts'
import { MusterError } from '../../core/errors.ts'
import { flag, oneOf, text } from '../../core/params.ts'
import { pythonRegExp } from '../../core/python-regex.ts'

export const lineParams = {
  content: text().optional(),
  match: text().optional(),
  mode: oneOf('ensure', 'replace', 'delete', 'insert'),
  location: oneOf('start', 'end').optional(),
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

function anchor(lines: string[], key: string, pattern: string | undefined): number | undefined {
  if (pattern === undefined) return undefined
  const count = lines.filter(matcher(pattern)).length
  if (count !== 1) throw new MusterError('failed', `'${key}' must match one line, and matches ${count}.`)
  return lines.findIndex(matcher(pattern))
}

const indented = (content: string, model: string | undefined, { indent }: LineArguments) =>
  indent ? (/^[ \t]*/.exec(model ?? '')?.[0] ?? '') + content.trim() : content

function place(lines: string[], content: string, args: LineArguments): string[] {
  const isThere = (index: number) => lines[index]?.trim() === content.trim()
  const [after, before] = [anchor(lines, 'after', args.after), anchor(lines, 'before', args.before)]
  if (after !== undefined && before !== undefined) {
    if (before <= after) throw new MusterError('failed', "The line of 'before' must come later than that of 'after'.")
    if (isThere(before - 1)) return lines
    const line = indented(content, lines[after], args)
    if (args.mode === 'insert') return lines.toSpliced(before, 0, line)
    if (before - after > 2) throw new MusterError('failed', "More than one line lies between 'after' and 'before'.")
    return lines.toSpliced(after + 1, before - after - 1, line)
  }
  if (after !== undefined)
    return isThere(after + 1) ? lines : lines.toSpliced(after + 1, 0, indented(content, lines[after], args))
  if (before !== undefined)
    return isThere(before - 1) ? lines : lines.toSpliced(before, 0, indented(content, lines[before], args))
  if (args.location === 'start') return isThere(0) ? lines : [content, ...lines]
  if (args.location === 'end')
    return isThere(lines.length - 1) ? lines : [...lines, indented(content, lines.at(-1), args)]
  throw new MusterError('usage', `The mode ${args.mode} needs before, after or location.`)
}

export function lineChange(args: LineArguments): (lines: string[]) => string[] {
  const pattern = args.match ?? args.content
  if (!pattern || (args.mode !== 'delete' && args.content === undefined))
    throw new MusterError('usage', `The mode ${args.mode} needs content${args.mode === 'delete' ? ' or match' : ''}.`)
  const content = (args.content ?? '').replace(/\n$/, '')
  const matches = matcher(pattern)
  return (lines) => {
    if (args.mode === 'delete') return lines.filter((each) => !matches(each))
    if (args.mode === 'replace') return lines.map((each) => (matches(each) ? indented(content, each, args) : each))
    return place(lines, content, args)
  }
}

/** `change` gets the lines without their ends. A text whose lines all end in CRLF stays so. */
export function changeLines(old: string, change: (lines: string[]) => string[]): string {
  const end = old.includes('\n') && !/(?<!\r)\n/.test(old) ? '\r\n' : '\n'
  const before = old.split(end)
  if (before.at(-1) === '') before.pop()
  const after = change(before)
  const isSame = after.length === before.length && after.every((line, index) => line === before[index])
  return isSame ? old : after.map((line) => line + end).join('')
}

export const joinLines = (lines: string[]) => lines.map((line) => `${line}\n`).join('')
