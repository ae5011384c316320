import { MusterError } from '../base/errors.ts'
import { which } from '../os/processes/program.ts'
import type { Value } from '../value/value.ts'

const AS_COMMAND = /(?:^|[;&|(`\n]|\bsudo )\s*salt-call\s/

/** A check or a template would take "command not found" for salt-call's answer, and the run would go on with it. */
export async function refuseMissingSaltCall(command: Value | undefined): Promise<void> {
  if (typeof command !== 'string' || !AS_COMMAND.test(command) || (await which('salt-call'))) return
  const advice = "Write 'muster call' in its place, or install a stand-in with: muster shims"
  throw new MusterError('usage', `The command runs salt-call, which this host lacks. ${advice}`)
}
