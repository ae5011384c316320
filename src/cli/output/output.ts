// Where results go, and in which form.
import { openSync, writeFileSync } from 'node:fs'
import { MusterError, messageOf } from '../../base/errors.ts'
import { parseCount } from '../../protocol/amount.ts'
import type { Value } from '../../value/value.ts'
import type { OptionValues } from '../command.ts'
import { isInteractive, writeError, writeOut } from '../terminal.ts'
import { type Paint, paintFor } from './colour.ts'
import { docsOutputter } from './docs.ts'
import { groupedOutputter } from './grouped.ts'
import { highstateOutputter } from './highstate.ts'
import { readStateStyle, stateOptions } from './highstate-options.ts'
import { jsonlOutputter, jsonOutputter } from './json.ts'
import { nestedOutputter } from './nested.ts'
import type { Outputter, Style } from './outputter.ts'
import { quietOutputter, rawOutputter, txtOutputter } from './plain.ts'

const OUTPUTTERS = new Map<string, (style: Style) => Outputter | Promise<Outputter>>([
  ['nested', nestedOutputter],
  ['highstate', highstateOutputter],
  ['grouped', groupedOutputter],
  ['json', jsonOutputter],
  ['jsonl', jsonlOutputter],
  ['yaml', async (style) => (await import('./yaml.ts')).yamlOutputter(style)],
  ['txt', txtOutputter],
  ['raw', rawOutputter],
  ['quiet', quietOutputter],
])

const group = 'Output:'

export const outputOptions = {
  out: {
    group,
    type: 'string',
    alias: 'output',
    choices: [...OUTPUTTERS.keys()],
    describe: [...OUTPUTTERS.keys()].join(', '),
  },
  'out-indent': { group, type: 'string', alias: 'output-indent', describe: 'Indent by N spaces; -1 keeps to one line' },
  'out-file': { group, type: 'string', alias: 'output-file', describe: 'Write the results to FILE' },
  'out-file-append': { group, type: 'boolean', alias: 'output-file-append', describe: 'Add to that file' },
  ...stateOptions,
  'no-color': { group, type: 'boolean', alias: 'no-colour', describe: 'No colour, as with NO_COLOR' },
  'force-color': { group, type: 'boolean', alias: 'force-colour', describe: 'Colour even in a pipe or a file' },
} as const

export type OutputOptions = OptionValues<typeof outputOptions>

export interface Output {
  outputter: Outputter
  /** `--out` was given, so a command's own layout gives way. */
  chosen: boolean
  /** A person reads the results as they come. */
  interactive: boolean
  paint: Paint
  errorPaint: Paint
  write(text: string): void
  /** For lines that Salt prints among the results. They move to stderr where they would break a document. */
  writeAside(text: string): void
  /** The value through the outputter, or the command's own layout if it has one and no outputter was chosen. */
  show(value: Value, options?: { failed?: boolean; layout?: (paint: Paint) => string }): void
}

/** Opens `--out-file` at once, so that a wrong path is found before a job is sent. `fun` is the function called. */
export async function openOutput(options: OutputOptions, fun?: string): Promise<Output> {
  const file = options['out-file']
  const paint = paintFor(file === undefined ? process.stdout : null, options)
  const make = OUTPUTTERS.get(options.out ?? '') ?? (fun === 'sys.doc' ? docsOutputter : highstateOutputter)
  const outputter = await make({ paint, indent: readIndent(options['out-indent']), states: readStateStyle(options) })
  const write = file === undefined ? writeOut : fileWriter(file, options['out-file-append'] ? 'a' : 'w')
  const chosen = options.out !== undefined
  return {
    outputter,
    chosen,
    interactive: file === undefined && isInteractive(process.stdout) && isInteractive(process.stderr),
    paint,
    errorPaint: paintFor(process.stderr, options),
    write,
    writeAside: outputter.strict ? writeError : writeOut,
    show: (value, { failed = false, layout } = {}) =>
      write(layout && !chosen ? layout(paint) : outputter.document(value, failed)),
  }
}

function readIndent(text: string | undefined): number | undefined {
  if (text === undefined) return undefined
  return /^-\d+$/.test(text) ? -1 : Math.min(parseCount(text, '--out-indent', -1), 64)
}

function fileWriter(file: string, flags: 'a' | 'w'): (text: string) => void {
  const attempt = <T>(kind: 'usage' | 'failed', action: () => T): T => {
    try {
      return action()
    } catch (error) {
      throw new MusterError(kind, `--out-file: cannot write ${file}: ${messageOf(error)}`)
    }
  }
  const descriptor = attempt('usage', () => openSync(file, flags))
  return (text) => attempt('failed', () => writeFileSync(descriptor, text))
}
