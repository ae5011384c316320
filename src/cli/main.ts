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

async function main(): Promise<void> {
  const status = await dispatch(process.argv.slice(2)).catch(report)
  await flush()
  // A write that failed reports it a tick later, and that must decide the status.
  setImmediate(() => process.exit(status))
}

void main()
