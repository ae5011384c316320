import { isUtf8 } from 'node:buffer'
import { readFileSync } from 'node:fs'
import { MusterError, messageOf } from '../base/errors.ts'
import { dispatch } from './dispatch.ts'
import { EXIT } from './exit-status.ts'
import { flush, notice } from './terminal.ts'

function report(error: unknown): number {
  if (error instanceof MusterError) {
    notice(error.message)
    return EXIT[error.kind]
  }
  if (process.env.MUSTER_DEBUG) console.error(error)
  notice(`unexpected error: ${messageOf(error)}. Set MUSTER_DEBUG=1 to see where it arose.`)
  return EXIT.failed
}

/** Node.js has already replaced invalid bytes with U+FFFD. Only on Linux can that be told from a typed U+FFFD. */
async function typedWords(): Promise<string[]> {
  const words = process.argv.slice(2)
  const index = words.findIndex((word) => word.includes('\ufffd'))
  if (index < 0 || process.platform !== 'linux' || isUtf8(readFileSync('/proc/self/cmdline'))) return words
  throw new MusterError(
    'usage',
    `Word ${index + 1} of the command line is not UTF-8 text. Set the terminal, or save the script, to UTF-8.`,
  )
}

async function main(): Promise<void> {
  const status = await typedWords().then(dispatch).catch(report)
  await flush()
  // A failed write reports its error a tick later, and that must still decide the exit status.
  setImmediate(() => process.exit(status))
}

void main()
