import { MusterError } from '../core/errors.ts'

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
    super('usage', `${source.file}, line ${line}: ${reason}`)
    this.file = source.file
    this.line = line
    this.reason = reason
    this.excerpt = excerpt(source.text, line)
  }
}

function excerpt(text: string, line: number): string {
  const first = Math.max(1, line - LINES_AROUND)
  const lines = text.replace(/\r?\n$/, '').split(/\r\n?|\n/, line + LINES_AROUND)
  const width = String(lines.length).length
  const show = (content: string, number: number) =>
    `${number === line ? '>' : ' '} ${String(number).padStart(width)} | ${content.slice(0, SHOWN_LINE_CHARS)}`.trimEnd()
  return lines
    .slice(first - 1)
    .map((content, index) => show(content, first + index))
    .join('\n')
}
