import type { Outcome } from '../../protocol/outcome.ts'
import { isInteractive } from '../terminal.ts'

const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, blue: 34, magenta: 35, cyan: 36 } as const

export type Colour = keyof typeof CODES
export type Paint = (colour: Colour, text: string) => string

export interface ColourOptions {
  'no-color'?: boolean | undefined
  'force-color'?: boolean | undefined
}

/** A null stream is a file. */
export function paintFor(stream: NodeJS.WriteStream | null, options: ColourOptions): Paint {
  const wanted = options['force-color'] || (stream !== null && isInteractive(stream) && !process.env.NO_COLOR)
  if (!wanted || options['no-color']) return (_colour, text) => text
  return (colour, text) => `\x1b[${CODES[colour]}m${text}\x1b[0m`
}

export const OUTCOME_COLOURS: Record<Outcome, Colour> = {
  queued: 'cyan',
  sent: 'cyan',
  running: 'cyan',
  lost: 'magenta',
  ok: 'green',
  failed: 'red',
  cancelled: 'yellow',
  interrupted: 'red',
  refused: 'yellow',
  offline: 'yellow',
  skipped: 'yellow',
}
