import { MusterError } from '../base/errors.ts'

const LINES_AROUND = 2
const SHOWN_LINE_CHARS = 200

/** A fault at a line of a YAML file or template. Its message is one line, and quotes no line of the source. */
export class SourceError extends MusterError {
  readonly file: string
  readonly line: number
  readonly reason: string
  /** The lines around the fault. They may hold secrets: show them to whoever may read the file, and never log them. */
  readonly excerpt: string

  constructor(source: { file: string; text: string }, line: number, reason: string) {
    const cause = reason + noBreakHint(source.text, line)
    super('usage', `${source.file}, line ${line}: ${cause}`)
    this.file = source.file
    this.line = line
    this.reason = cause
    this.excerpt = excerpt(source.text, line)
  }
}

/** A no-break space from a web page looks like a space in the excerpt too, and may cause a fault only lines later. */
function noBreakHint(text: string, line: number): string {
  const index = text
    .split(/\r\n?|\n/, line)
    .findLastIndex((each) => /^[ -]*\u00a0|^[^#'"]*(: *\u00a0|\u00a0 *:)/.test(each))
  return index < 0 ? '' : `; line ${index + 1} has a no-break space (U+00A0), which YAML does not take for a space`
}

/** Cuts between words, since a part of a secret would not be recognised and masked. */
function shorten(line: string): string {
  return line.length <= SHOWN_LINE_CHARS ? line : line.slice(0, Math.max(0, line.lastIndexOf(' ', SHOWN_LINE_CHARS)))
}

function excerpt(text: string, line: number): string {
  const first = Math.max(1, line - LINES_AROUND)
  const lines = text.replace(/\r?\n$/, '').split(/\r\n?|\n/, line + LINES_AROUND)
  const width = String(lines.length).length
  const show = (content: string, number: number) =>
    `${number === line ? '>' : ' '} ${String(number).padStart(width)} | ${shorten(content)}`.trimEnd()
  return lines
    .slice(first - 1)
    .map((content, index) => show(content, first + index))
    .join('\n')
}
