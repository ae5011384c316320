// Stdout, stderr and the progress line that they share.
import { codeOf, messageOf } from '../base/errors.ts'
import { EXIT } from './exit-status.ts'
import { inert } from './output/inert.ts'

const ERASE_LINE = '\r\x1b[K'

let progressShown = false
let midLine = false

process.stdout.on('error', (error) => {
  if (codeOf(error) === 'EPIPE') process.exit(EXIT.SIGPIPE)
  notice(`cannot write to standard output: ${messageOf(error)}`)
  process.exit(EXIT.failed)
})
// An agent must outlive the reader of its log, and a failure of stderr has nowhere to be reported.
process.stderr.on('error', () => {})

function write(stream: NodeJS.WriteStream, text: string): void {
  if (text === '') return
  if (stream.isTTY) {
    clearProgress()
    midLine = !text.endsWith('\n')
  }
  stream.write(text)
}

/** The text must have passed through `inert` already. */
export function writeOut(text: string): void {
  write(process.stdout, text)
}

/** The text must have passed through `inert` already. */
export function writeError(text: string): void {
  write(process.stderr, text)
}

export function notice(text: string): void {
  writeError(`muster: ${inert(text)}\n`)
}

/** Resolves once everything written so far has left this process. */
export async function flush(): Promise<void> {
  for (const stream of [process.stdout, process.stderr]) {
    if (stream.writableLength > 0) await new Promise((resolve) => stream.write('', resolve))
  }
}

export function isInteractive(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && process.env.TERM !== 'dumb'
}

export function showProgress(text: string): void {
  if (midLine) return
  process.stderr.write(ERASE_LINE + text.slice(0, (process.stderr.columns || 80) - 1))
  progressShown = true
}

export function clearProgress(): void {
  if (progressShown) process.stderr.write(ERASE_LINE)
  progressShown = false
}
